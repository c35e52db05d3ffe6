// JSON requests to the server.

export const HTTP_CONFLICT = 409;

const MAX_KEEPALIVE_LENGTH = 20000; // browsers limit the size of requests that outlive their tab

/** Send a GET, or a POST if `body` is given. A failure throws an Error with the HTTP `status`, if there is one. */
export async function fetchJson(url, body) {
  const json = body && JSON.stringify(body);
  const postOptions = json && {
    method: "POST",
    body: json,
    keepalive: json.length < MAX_KEEPALIVE_LENGTH,
    headers: { "Content-Type": "application/json" },
  };
  const response = await fetch(url, { cache: "no-store", ...postOptions }).catch(() => {
    throw new Error("The unburn server is not responding.");
  });
  const content = await response.json();
  if (!response.ok) throw Object.assign(new Error(content.error), { status: response.status });
  return content;
}
