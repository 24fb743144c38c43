// The server's timestamps, in the reader's zone and language.

function formatter(options) {
  const format = new Intl.DateTimeFormat(undefined, options);
  // An imported message may carry a time that cannot be read.
  return (ts) => (Number.isNaN(Date.parse(ts)) ? "" : format.format(new Date(ts)));
}

export const clockTime = formatter({ timeStyle: "short" });
export const calendarDay = formatter({ dateStyle: "full" });
export const fullTime = formatter({ dateStyle: "medium", timeStyle: "long" });
