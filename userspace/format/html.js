// SPDX-License-Identifier: GPL-2.0-only
// Folds, unfolds and moves the focus. Every word of the page is already there.
"use strict";

const root = document.documentElement;
const links = [...document.querySelectorAll("a")];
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

// Unfolds whatever hides a row.
function reveal(row) {
	if (row.parentNode.hidden)
		setOpen(row.parentNode.previousElementSibling.lastElementChild, true);
	for (let above = row, depth = Number(row.dataset.depth); row.hidden && depth > 1;) {
		above = above.previousElementSibling;
		if (above.dataset.depth < depth) {
			depth--;
			setOpen(above, true);
		}
	}
}

// A row is one of a table, or an item of the path or of a tree of stacks.
const rowOf = (element) => element?.closest("tr") ?? element?.closest("li");

function focusRow(row, preventScroll) {
	const target = row.querySelector("button") ?? row.querySelector(":not(.why) > a") ??
		row.querySelector("[tabindex]") ?? row;

	if (target === row && row.tabIndex < 0)
		row.tabIndex = -1;
	target.focus({ preventScroll });
}

function moveFocus(from, step) {
	const rows = [...from.closest("table")?.rows ?? from.parentNode.children].filter((row) =>
		row === from || !row.closest("[hidden], thead, .detail, .idle"));
	const row = rows[rows.indexOf(from) + step];

	if (row)
		focusRow(row, false);
}

// The fragment as it was, to tell Back from asking for the same row again.
let address = location.hash;

function mark(row) {
	document.querySelector(".chosen")?.classList.remove("chosen");
	row?.classList.add("chosen");
}

// The address names a line by its number, so that it can be read and typed.
function choose(row) {
	const id = row.querySelector("th[id]")?.id ?? row.id;

	focusRow(row, true);
	if (id) {
		mark(row);
		address = `#${id}`;
		history.replaceState(null, "", address);
	}
}

// Shows the row that the address names. After Back, the focus returns to the link.
function arrive() {
	const row = rowOf(document.getElementById(location.hash.slice(1)));
	const exit = location.hash === address ? null : links[history.state?.exit];

	address = location.hash;
	mark(row);
	if (row) {
		reveal(row);
		if (row.matches(".opens"))
			setOpen(row, true);
	}
	exit?.focus();
	if (row && document.activeElement !== exit) {
		row.scrollIntoView({ block: "center" });
		choose(row);
	}
}

// What stays in view must not cover the headings of tables, which stay too.
const heights = new ResizeObserver((entries) => {
	for (const { target } of entries)
		target.parentNode.closest("section, html").style.setProperty(
			target.matches("nav") ? "--nav" : "--title", `${target.offsetHeight}px`);
});

function switchTheme() {
	const dark = getComputedStyle(root).colorScheme === "dark";

	root.dataset.theme = dark ? "light" : "dark";
}

document.addEventListener("click", (event) => {
	const link = event.target.closest("a");
	const row = rowOf(event.target);

	if (link && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
		history.replaceState({ exit: links.indexOf(link) }, "");
		// After the browser has followed the link, which moves the focus.
		setTimeout(arrive);
	}
	// Dragging over source text selects it, and ends in a click too.
	if (link || !row || row.closest("thead, .detail") ||
	    !(event.target.matches("button") || getSelection().isCollapsed))
		return;
	if (row.matches(".opens"))
		setOpen(row, !isOpen(row.querySelector("button")));
	choose(row);
});

addEventListener("popstate", () => setTimeout(arrive));

document.addEventListener("keydown", (event) => {
	const row = rowOf(event.target);

	if (!row || event.altKey || event.ctrlKey || event.metaKey)
		return;
	if (event.key === "ArrowDown" || event.key === "ArrowUp") {
		moveFocus(row, event.key === "ArrowDown" ? 1 : -1);
	} else if (row.matches(".opens") && ["ArrowRight", "ArrowLeft"].includes(event.key)) {
		setOpen(row, event.key === "ArrowRight");
		choose(row);
	} else {
		return;
	}
	event.preventDefault();
});

root.classList.add("scripted");
document.getElementById("theme").hidden = false;
document.getElementById("theme").addEventListener("click", switchTheme);
document.querySelectorAll(".tree").forEach(foldTree);
document.querySelectorAll("nav, h2").forEach((heading) => heights.observe(heading));
// The browser moves the focus to the address's element while the page loads.
addEventListener("load", () => setTimeout(arrive));
