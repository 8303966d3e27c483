// Whether the app can be reached. Every request and stream reports here, and one banner shows it.

export const SILENT = "The app is not answering. What is shown may be out of date.";
const SLOW_MS = 5000;

const banner = document.querySelector("#connection");
let answers = 0;

function show(text) {
  if (banner.textContent !== text) banner.textContent = text;
}

export const lost = show;

export function heard() {
  answers++;
  show("");
}

/** The app counts as silent if it answers nothing at all for a while, so one slow request is no outage. */
export function awaiting(answer) {
  const before = answers;
  const timer = setTimeout(() => answers === before && lost(SILENT), SLOW_MS);
  return answer.finally(() => clearTimeout(timer));
}
