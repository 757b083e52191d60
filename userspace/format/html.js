// SPDX-License-Identifier: GPL-2.0-only
// Folds, unfolds and moves the focus. Every word of the page is already there.
"use strict";

const root = document.documentElement;
const isOpen = (button) => button.getAttribute("aria-expanded") === "true";

function foldTree(table) {
	let closedDepth = Infinity;

	for (const row of table.querySelectorAll("[data-depth]")) {
		const depth = Number(row.dataset.depth);
		const button = row.querySelector("button");

		row.hidden = depth > closedDepth;
		if (!row.hidden)
			closedDepth = button && !isOpen(button) ? depth : Infinity;
	}
}

function setOpen(row, open) {
	row.querySelector("button").setAttribute("aria-expanded", open);
	if (row.dataset.depth)
		foldTree(row.closest("table"));
	else if (row.classList.contains("fold"))
		row.parentNode.nextElementSibling.hidden = !open;
	else
		row.nextElementSibling.hidden = !open;
}

// The address names a line by its number, so that it can be read and typed.
function rememberLine(row) {
	const anchor = row.querySelector("th[id]");

	if (anchor)
		history.replaceState(null, "", `#${anchor.id}`);
}

function showLine(hash) {
	const row = document.getElementById(hash.slice(1))?.closest("tr");

	if (!row)
		return;
	if (row.parentNode.hidden)
		setOpen(row.parentNode.previousElementSibling.lastElementChild, true);
	if (row.matches(".opens"))
		setOpen(row, true);
	row.scrollIntoView({ block: "center" });
	row.querySelector("button")?.focus({ preventScroll: true });
	rememberLine(row);
}

const focusOf = (row) => row.querySelector("button") ?? row.querySelector("a, [tabindex]");

function moveFocus(from, step) {
	const rows = [...from.closest("table").rows].filter((row) => row === from ||
		(!row.closest("[hidden], .detail") && focusOf(row)));
	const row = rows[rows.indexOf(from) + step];

	if (row)
		focusOf(row).focus();
}

// The link by which each address was left, for the focus after Back.
const exits = new Map();
let following = false;

function follow(link) {
	exits.set(location.hash, link);
	following = true;
	// After the browser has followed the link, which moves the focus.
	setTimeout(() => {
		following = false;
		showLine(link.getAttribute("href"));
	});
}

function returnTo(hash) {
	showLine(hash);
	exits.get(hash)?.focus();
	exits.delete(hash);
}

function measureNavigation() {
	root.style.setProperty("--nav", `${document.querySelector("nav").offsetHeight}px`);
}

function switchTheme() {
	const dark = getComputedStyle(root).colorScheme === "dark";

	root.dataset.theme = dark ? "light" : "dark";
}

document.addEventListener("click", (event) => {
	const link = event.target.closest("a");
	const row = event.target.closest(".opens");

	if (link) {
		follow(link);
	// Dragging over source text selects it, and ends in a click too.
	} else if (row && (event.target.matches("button") || getSelection().isCollapsed)) {
		setOpen(row, !isOpen(row.querySelector("button")));
		rememberLine(row);
	}
});

addEventListener("popstate", () => following || setTimeout(returnTo, 0, location.hash));
addEventListener("resize", measureNavigation);

document.addEventListener("keydown", (event) => {
	const row = event.target.closest("tr");

	if (!row || event.altKey || event.ctrlKey || event.metaKey)
		return;
	if (event.key === "ArrowDown" || event.key === "ArrowUp")
		moveFocus(row, event.key === "ArrowDown" ? 1 : -1);
	else if (row.matches(".opens") && ["ArrowRight", "ArrowLeft"].includes(event.key))
		setOpen(row, event.key === "ArrowRight");
	else
		return;
	event.preventDefault();
});

root.classList.add("scripted");
document.getElementById("theme").hidden = false;
document.getElementById("theme").addEventListener("click", switchTheme);
document.querySelectorAll(".tree").forEach(foldTree);
measureNavigation();
showLine(location.hash);
