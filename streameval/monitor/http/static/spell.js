// Numbers and times as text. Null is an undefined value.

const orUndefined = (spell) => (value, ...rest) => (value === null ? "n/a" : spell(value, ...rest));

export const amount = orUndefined((value) => value.toLocaleString("en"));

const significant = (value, digits) => value.toLocaleString("en", { minimumSignificantDigits: digits, maximumSignificantDigits: digits });

// Three significant digits, for a number with no fixed range.
export const number = orUndefined((value) => (value && value < 100 ? significant(value, 3) : amount(Math.round(value))));

// A round number on an axis, with no more digits than it has.
export const tick = (value) => value.toLocaleString("en", { maximumSignificantDigits: 6 });

// A value between 0 and 1, with more digits where it would otherwise round to either.
export const rate = orUndefined((value, digits = 3) => {
  const misleads = () => value > 0 && value < 1 && Number.isInteger(+value.toFixed(digits));
  while (misleads() && digits < 17) digits++;
  return value.toFixed(digits);
});

// One decimal, or below 1%, two significant digits.
export const percent = orUndefined((value) => {
  if (value > 0.999 && value < 1) return ">99.9%";
  return `${value > 0 && value < 0.01 ? significant(100 * value, 2) : (100 * value).toFixed(1)}%`;
});

export const signed = orUndefined((value, spell) => `${value < 0 ? "−" : "+"}${spell(Math.abs(value))}`);

export const counted = (count, noun) => `${amount(count)} ${noun}${count === 1 ? "" : "s"}`;

let zone = "UTC";
let clock = null;

// All times on the page are of one zone. UTC stands in for a zone that the browser does not know.
export function useZone(name) {
  const fields = { year: "numeric", month: "2-digit", day: "2-digit", hour: "2-digit", minute: "2-digit", second: "2-digit" };
  try {
    [clock, zone] = [new Intl.DateTimeFormat("en", { ...fields, hourCycle: "h23", timeZone: name }), name];
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    useZone("UTC");
  }
}
useZone(zone);

export const zoneName = () => zone;

export function exactMoment(time) {
  const parts = clock.formatToParts(new Date(time)).map(({ type, value }) => [type, value]);
  const { year, month, day, hour, minute, second } = Object.fromEntries(parts);
  return `${year.padStart(4, "0")}-${month}-${day} ${hour}:${minute}:${second}`;
}

export const moment = (time) => exactMoment(time).slice(0, 16);

export const secondsBetween = (start, end) => (new Date(end) - new Date(start)) / 1000;

export function duration(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= size) ?? [1, "s"];
  return `${+(seconds / size).toFixed(1)} ${unit}`;
}

// The time from an incident's start to its first alarm.
export const delay = orUndefined((seconds) => {
  if (seconds === 0) return "at once";
  return seconds < 0 ? `${duration(-seconds)} early` : `after ${duration(seconds)}`;
});

// Keeps both ends, since long names often differ only at the end.
export function shortened(text, most) {
  const letters = [...text];
  const half = Math.floor((most - 1) / 2);
  return letters.length > most ? [...letters.slice(0, half), "…", ...letters.slice(-half)].join("") : text;
}
