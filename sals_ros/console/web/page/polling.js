// HTTP polling with retries.

const REQUEST_TIMEOUT_MS = 5000;
const RETRY_DELAY_MS = 500;

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// Throws on a timeout, or an error that has the response's `status`.
export async function fetchResource(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response;
}

// Return the image of `view` that follows `previousImage` with its metadata, or null if none arrives in time.
export async function fetchImage(view, previousImage) {
  const query = new URLSearchParams({ view, after: previousImage?.sequence_number ?? "" });
  const response = await fetchResource(`image?${query}`);
  if (response.status === 204) return null;
  const bitmap = await createImageBitmap(await response.blob());
  return { ...JSON.parse(response.headers.get("X-Image-Metadata")), view, bitmap };
}

// Call `poll` in an endless loop. Requests are stateless, so a retry after an error also reconnects.
export async function runPollingLoop(poll, onError = () => {}) {
  for (;;) {
    try {
      await poll();
    } catch (error) {
      onError(error);
      await sleep(RETRY_DELAY_MS);
    }
  }
}
