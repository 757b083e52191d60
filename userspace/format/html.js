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

function showLine(hash) {
	const row = document.getElementById(hash.slice(1));

	if (!row?.matches("tr"))
		return;
	if (row.parentNode.hidden)
		setOpen(row.parentNode.previousElementSibling.lastElementChild, true);
	if (row.matches(".opens"))
		setOpen(row, true);
	row.scrollIntoView({ block: "center" });
	row.querySelector("button")?.focus({ preventScroll: true });
}

function moveFocus(button, step) {
	const buttons = [...button.closest("table").querySelectorAll("button")]
		.filter((other) => !other.closest("[hidden]"));

	buttons[buttons.indexOf(button) + step]?.focus();
}

function switchTheme() {
	const dark = getComputedStyle(root).colorScheme === "dark";

	root.dataset.theme = dark ? "light" : "dark";
}

document.addEventListener("click", (event) => {
	const link = event.target.closest("a");
	const row = event.target.closest(".opens");

	// After the browser has followed the link, which moves the focus.
	if (link)
		setTimeout(showLine, 0, link.getAttribute("href"));
	// Dragging over source text selects it, and ends in a click too.
	else if (row && (event.target.matches("button") || getSelection().isCollapsed))
		setOpen(row, !isOpen(row.querySelector("button")));
});

document.addEventListener("keydown", (event) => {
	const button = event.target.closest(".opens button");

	if (!button || event.altKey || event.ctrlKey || event.metaKey)
		return;
	if (event.key === "ArrowDown" || event.key === "ArrowUp")
		moveFocus(button, event.key === "ArrowDown" ? 1 : -1);
	else if (event.key === "ArrowRight" || event.key === "ArrowLeft")
		setOpen(button.closest("tr"), event.key === "ArrowRight");
	else
		return;
	event.preventDefault();
});

root.classList.add("scripted");
document.getElementById("theme").hidden = false;
document.getElementById("theme").addEventListener("click", switchTheme);
document.querySelectorAll(".tree").forEach(foldTree);
showLine(location.hash);
