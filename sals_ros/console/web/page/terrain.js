// The walk or stop indicator, and the costmap from above.

import { capitalize } from "./commands.js";
import { getElement } from "./dom.js";
import { addOverviewListener, overview, overviewTime } from "./overview.js";
import { fetchImage, runPollingLoop, sleep } from "./polling.js";

const STALE_TIMEOUT_MS = 1500;
const STATE_TITLES = { walk: "▲ WALK", stop: "■ STOP", off: "No map", stale: "No data" };
const STALE_STATUS = { state: "stale", reason: "the robot does not respond, so its terrain is not known" };
let mapImage = null;
let mapTime = 0;

const hasMap = () => Boolean(overview.terrain) && overview.terrain.state !== "off";

function renderTerrain() {
  getElement("terrain").hidden = !overview.terrain;
  getElement("map").hidden = !(mapImage && hasMap());
  if (!overview.terrain) return;
  const { state, reason } = performance.now() - overviewTime > STALE_TIMEOUT_MS ? STALE_STATUS : overview.terrain;
  if (getElement("terrain").className !== state) {
    getElement("terrain").className = state;
    getElement("terrain-state").textContent = STATE_TITLES[state];
  }
  getElement("terrain-reason").textContent = capitalize(reason);
  getElement("map").classList.toggle("stale", performance.now() - mapTime > STALE_TIMEOUT_MS);
}

async function pollMap() {
  if (document.hidden || !hasMap()) return sleep(250);
  const image = await fetchImage("map", mapImage);
  if (!image) return;
  const { width, height } = image.bitmap;
  Object.assign(getElement("map"), { width, height }).getContext("2d").drawImage(image.bitmap, 0, 0);
  image.bitmap.close();
  mapImage = image;
  mapTime = performance.now();
}

addOverviewListener(renderTerrain);
setInterval(renderTerrain, 250); // a request that hangs must not leave WALK on screen
runPollingLoop(pollMap);
