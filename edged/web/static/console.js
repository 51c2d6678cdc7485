// Live updates, the sheet and the toast. Pages are rendered by the server.
"use strict";

const CONNECTION_TIMEOUT_MS = 6000; // three missing pings
const RECONNECT_DELAY_MS = 1500;
const IDLE_REFRESH_MS = 15000; // keeps ages such as "2 min ago" current
const TOAST_MS = 6000;

const { base, home, csrfToken } = document.body.dataset;
const sheet = document.getElementById("sheet");
const toast = document.getElementById("toast");
const plainTitle = document.title;
let shownAlarmCount = 0;
let source, connectionTimer, refreshTimer, toastTimer;

function refreshPage() {
  document.body.dispatchEvent(new Event("refresh"));
}

// Hides everything that describes the present. Only a successful refresh shows it again.
function markDisconnected() {
  document.body.classList.add("is-disconnected");
  if (sheet.open && !sheet.querySelector("form")) sheet.close();
}

function restartConnectionTimer() {
  clearTimeout(connectionTimer);
  connectionTimer = setTimeout(handleConnectionLoss, CONNECTION_TIMEOUT_MS);
}

function disconnect() {
  source?.close();
  clearTimeout(connectionTimer);
  clearTimeout(refreshTimer);
}

function connect() {
  disconnect();
  source = new EventSource(`${base}/events?home=${encodeURIComponent(home)}`);
  source.addEventListener("ping", restartConnectionTimer);
  source.addEventListener("change", () => {
    restartConnectionTimer();
    refreshPage();
  });
  source.onerror = () => {
    handleConnectionLoss();
    refreshPage(); // leads to the login page if the session has ended
  };
  restartConnectionTimer();
}

function handleConnectionLoss() {
  disconnect();
  markDisconnected();
  if (!document.hidden) connectionTimer = setTimeout(connect, RECONNECT_DELAY_MS);
}

function showToast() {
  // A modal dialog covers the rest of the page, so its own errors are shown inside it.
  const isError = Boolean(toast.querySelector(".error"));
  sheet.querySelector(".toast")?.remove();
  if (sheet.open && isError) {
    sheet.append(toast.firstElementChild);
    sheet.lastElementChild.setAttribute("role", "alert");
    sheet.lastElementChild.scrollIntoView({ block: "nearest" });
    sheet.querySelector(".code")?.select();
    return;
  }
  sheet.replaceChildren();
  sheet.close();
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.replaceChildren(), isError ? 2 * TOAST_MS : TOAST_MS);
}

function showError(text) {
  const element = Object.assign(document.createElement("div"), { className: "toast error" });
  element.textContent = text;
  toast.replaceChildren(element);
}

function openSheet() {
  for (const input of sheet.querySelectorAll("[data-random-topic]")) {
    const bytes = [...crypto.getRandomValues(new Uint8Array(12))];
    input.value = `edged-${bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("")}`;
  }
  sheet.showModal();
}

function handleRefresh() {
  if (source?.readyState === EventSource.OPEN) {
    document.body.classList.remove("is-disconnected", "is-paused");
  }
  document.title = (document.querySelector("[data-alarm]") ? "Alarm · " : "") + plainTitle;
  const alarmCount = document.querySelectorAll(".alarm").length;
  if (alarmCount > shownAlarmCount) scrollTo(0, 0);
  shownAlarmCount = alarmCount;
  clearTimeout(refreshTimer);
  const isBusy = document.querySelector("[data-refresh-soon]");
  refreshTimer = setTimeout(refreshPage, isBusy ? 1000 : IDLE_REFRESH_MS);
}

function updateCountdowns() {
  for (const element of document.querySelectorAll("[data-countdown]")) {
    if (element.countdownSource !== element.dataset.countdown) {
      element.countdownSource = element.dataset.countdown;
      element.endsAt = performance.now() / 1000 + Number(element.dataset.countdown);
    }
    element.textContent = Math.max(0, Math.round(element.endsAt - performance.now() / 1000));
  }
}

function isLive(context) {
  return Boolean(context?.sourceElement?.hasAttribute("data-live"));
}

function mirrorQuery(form) {
  const url = `${location.pathname}?${new URLSearchParams(new FormData(form))}`;
  history.replaceState(null, "", url);
}

function startConsole() {
  document.addEventListener("htmx:config:request", ({ detail: { ctx } }) => {
    ctx.request.headers["X-CSRF-Token"] = csrfToken;
    if (isLive(ctx)) ctx.request.timeout = CONNECTION_TIMEOUT_MS;
    if (ctx.sourceElement.id === "page") ctx.request.action = location.pathname + location.search;
  });
  document.addEventListener("htmx:before:swap", (event) => {
    const { ctx } = event.detail;
    if (ctx.response.status < 400) return;
    if (isLive(ctx)) {
      event.preventDefault();
      if (ctx.response.status === 404) location.reload();
      else handleConnectionLoss();
    } else if (!ctx.response.headers.has("hx-retarget")) {
      event.preventDefault();
      showError(ctx.response.status === 403 ? ctx.text : `That failed with HTTP status ${ctx.response.status}.`);
    }
  });
  document.addEventListener("htmx:after:swap", ({ detail: { ctx } }) => {
    ctx.title = null;
    if (isLive(ctx)) handleRefresh();
    document.querySelector("[data-reveal]")?.scrollIntoView({ block: "start" });
    document.querySelector("[data-reveal]")?.removeAttribute("data-reveal");
  });
  document.addEventListener("htmx:error", ({ detail: { ctx, error } }) => {
    if (isLive(ctx)) handleConnectionLoss();
    else if (ctx?.request.method === "POST") {
      showError("The console did not respond, so that may not have been done.");
    }
  });
  new MutationObserver(() => toast.firstElementChild && showToast()).observe(toast, { childList: true });
  new MutationObserver(() => !sheet.open && sheet.firstElementChild && openSheet()).observe(sheet, { childList: true });
  sheet.addEventListener("close", () => sheet.open || sheet.replaceChildren());
  document.addEventListener("click", ({ target }) => {
    if (target.closest("[data-close]")) sheet.close();
    if (target.matches("[data-copy]")) {
      target.previousElementSibling.select();
      if (document.execCommand("copy")) target.textContent = "Copied"; // the Clipboard API needs TLS
    }
    if (target.closest("#toast")) toast.replaceChildren();
  });
  document.addEventListener("change", ({ target }) => {
    // Somebody who says what a device senses wants it included.
    if (target.matches(".device select")) target.parentElement.querySelector("input").checked = true;
    if (target.form?.hasAttribute("data-mirror-query")) mirrorQuery(target.form);
  });
  document.addEventListener("input", ({ target }) => {
    if (!target.hasAttribute("data-search")) return;
    mirrorQuery(target.form);
    refreshPage();
  });
  // A browser allows six connections to a host, and a phone freezes a hidden page.
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden) return connect();
    disconnect();
    document.body.classList.add("is-paused");
    document.title = plainTitle;
  });
  setInterval(updateCountdowns, 250);
  connect();
}

document.cookie = `edged_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/; max-age=31536000; samesite=lax`;
if (csrfToken) startConsole();
