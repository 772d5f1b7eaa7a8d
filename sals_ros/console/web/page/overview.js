// The robot's state, polled from the server.

import { fetchResource, runPollingLoop, sleep } from "./polling.js";

const POLL_INTERVAL_MS = 300;
export const EXPIRED_TOKEN_MESSAGE =
  "The access token has expired. Open the console's address again with /?token= and the robot's current token.";

// `classes` is null until the robot has sent them.
export let overview = { summary: "", views: [], unknowns: [], classes: null, gaits: [], warnings: [], actions: [] };
export let overviewTime = 0; // of the last response, from performance.now()
const listeners = [];
let requestCount = 0;
let appliedRequestIndex = 0;

export function addOverviewListener(listener) {
  listeners.push(listener);
}

function updateOverview(changes) {
  overview = { ...overview, ...changes };
  for (const listener of listeners) listener();
}

export async function refreshOverview() {
  const requestIndex = ++requestCount;
  const next = await (await fetchResource("overview")).json();
  if (requestIndex < appliedRequestIndex) return;
  appliedRequestIndex = requestIndex;
  overviewTime = performance.now();
  // A restarted console knows nothing until the classifier is back, so the last lists stay on screen.
  const { classes, unknowns, gaits } = overview;
  updateOverview(next.classes ? next : { ...next, classes, unknowns, gaits });
}

async function pollOverview() {
  if (!document.hidden) await refreshOverview();
  await sleep(POLL_INTERVAL_MS);
}

function showDisconnected({ status }) {
  const isUnauthorized = status === 401;
  updateOverview({
    summary: isUnauthorized ? "Not signed in" : "Not connected",
    warnings: [isUnauthorized ? EXPIRED_TOKEN_MESSAGE : "The robot does not respond. Retrying…"],
    is_ready: false,
  });
}

runPollingLoop(pollOverview, showDisconnected);
