// JSON whose numbers stay as they were written. One that a double would change becomes a JSON.rawJSON, which
// JSON.stringify writes back unchanged.

const keeping = (isKept) => (text) =>
  JSON.parse(text, (_, value, { source }) =>
    typeof value === "number" && String(value) !== source && isKept(source) ? JSON.rawJSON(source) : value,
  );

/** For what a person, model or tool wrote, where even 1.0 is not 1. */
export const parseExactly = keeping(() => true);

/** For the API's answers. Their fractions are doubles already, and the page computes with them. */
export const parseAnswer = keeping((source) => /^-?\d+$/.test(source));
