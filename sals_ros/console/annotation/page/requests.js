// Requests to the annotation server. They have no timeout, since tracking or writing the results can take minutes.

export async function requestJson(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => {
    throw new Error("sals annotate is not running. Run it again with --console; saved changes are kept.");
  });
  const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
  if (!response.ok) throw new Error(isJson ? (await response.json()).message : await response.text());
  return response.json();
}
