// Line numbers and error marks for the home file's text area.
"use strict";

const VALIDATION_DELAY_MS = 500;
const editor = document.getElementById("editor");
const outcome = document.getElementById("outcome");
const gutter = editor.querySelector(".gutter");
const textArea = editor.elements.text;
let validationTimer;

function drawGutter() {
  const invalidLines = new Set([...outcome.querySelectorAll("[data-line]")].map((item) => Number(item.dataset.line)));
  const rows = document.createDocumentFragment();
  textArea.value.split("\n").forEach((_, index) => {
    const row = rows.appendChild(document.createElement("div"));
    const isInvalid = invalidLines.has(index + 1);
    row.textContent = `${isInvalid ? "!" : ""}${index + 1}`;
    row.className = isInvalid ? "invalid" : "";
  });
  gutter.replaceChildren(rows);
  gutter.scrollTop = textArea.scrollTop;
}

function selectLine(number) {
  const lines = textArea.value.split("\n");
  const start = lines.slice(0, number - 1).reduce((total, line) => total + line.length + 1, 0);
  textArea.focus();
  textArea.setSelectionRange(start, start + (lines[number - 1] ?? "").length);
  textArea.scrollTop = (number - 4) * gutter.firstElementChild.offsetHeight;
}

textArea.addEventListener("scroll", () => (gutter.scrollTop = textArea.scrollTop));
textArea.addEventListener("input", () => {
  // A review describes the earlier text, so it must not be saved any more.
  if (!outcome.querySelector("[data-line]")) outcome.replaceChildren();
  drawGutter();
  clearTimeout(validationTimer);
  validationTimer = setTimeout(() => textArea.dispatchEvent(new Event("validate")), VALIDATION_DELAY_MS);
});
editor.addEventListener("submit", () => clearTimeout(validationTimer));
outcome.addEventListener("click", ({ target }) => {
  const item = target.closest("[data-line]");
  if (item) selectLine(Number(item.dataset.line));
});
new MutationObserver(() => {
  const saved = outcome.querySelector("[data-saved]");
  if (saved) {
    const { text, version } = JSON.parse(saved.dataset.saved);
    textArea.value = textArea.defaultValue = text.replaceAll("\r\n", "\n");
    editor.elements.version.value = version;
  }
  drawGutter();
}).observe(outcome, { childList: true });
addEventListener("beforeunload", (event) => {
  const isSaving = outcome.querySelector("form.htmx-request");
  if (textArea.value !== textArea.defaultValue && !isSaving) event.preventDefault();
});
drawGutter();
