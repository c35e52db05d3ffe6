// Conversion between seconds and timecodes.

export function formatTimecode(seconds) {
  const milliseconds = Math.floor(seconds * 1000 + 0.01);
  const padNumber = (number, length) => String(Math.floor(number)).padStart(length, "0");
  const fields = [padNumber(milliseconds / 3600000, 1), padNumber((milliseconds / 60000) % 60, 2), padNumber((milliseconds / 1000) % 60, 2)];
  return `${fields.join(":")}.${padNumber(milliseconds % 1000, 3)}`;
}

/** Return the seconds in `90`, `1:30` or `0:01:30,5`, including their full-width forms. Throws for other text. */
export function parseTimecode(text) {
  const normalized = text.normalize("NFKC").trim().replace(",", ".");
  if (!/^(\d+:){0,2}\d+(\.\d*)?$/.test(normalized)) throw new Error(`"${text}" is not a time such as 0:01:30.500.`);
  return normalized.split(":").reduce((total, field) => total * 60 + Number(field), 0);
}
