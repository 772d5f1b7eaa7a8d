// The cards of classes, lessons and unknown objects.

import { createElement } from "./dom.js";

const THUMBNAIL_RETRY_MS = 2000;

export function createCard(thumbnailUrl, title, subtitle, onclick) {
  const thumbnail = createElement("img", { src: thumbnailUrl, alt: "" });
  const reloadThumbnail = () => thumbnail.isConnected && (thumbnail.src = thumbnailUrl);
  thumbnail.onerror = () => setTimeout(reloadThumbnail, THUMBNAIL_RETRY_MS); // the classifier may be restarting
  const card = createElement("button", { type: "button", className: "card", onclick }, thumbnail);
  card.append(createElement("span", {}, title));
  if (subtitle) card.append(createElement("small", {}, subtitle));
  return card;
}

export function createClassCard({ name, gait, lesson_ids }, onclick = null) {
  return createCard(`thumbnail/lesson/${lesson_ids[0]}`, name, gait, onclick);
}
