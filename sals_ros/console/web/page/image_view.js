// The live image: polling, drawing, and conversion of pointer and keyboard input to camera pixels.

import { fetchImage, runPollingLoop, sleep } from "./polling.js";

export const MAIN_VIEW = "objects";
const DRAG_THRESHOLD_PIXELS = 10; // on screen; a shorter drag is a click
const CURSOR_RADIUS_PIXELS = 12; // on screen
const CURSOR_STEPS_PER_WIDTH = 40;
const STALE_TIMEOUT_MS = 2500;
const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class ImageView {
  view = MAIN_VIEW;
  currentImage = null; // {sequence_number, stamp, objects, view, bitmap}
  pinnedImage = null; // displayed instead of `currentImage`, which continues to update
  onPress = () => {}; // receives the displayed image when a click or a drag starts
  isLive = true; // false for a recording, whose still image is never stale
  #canvas;
  #onImage;
  #onPick;
  #drag = null; // {start, end, image}
  #cursor = null;
  #receiveTime = performance.now();

  // `onPick` receives [x, y] or [x0, y0, x1, y1], and the image on which they were picked.
  constructor(canvas, onImage, onPick) {
    this.#canvas = canvas;
    this.#onImage = onImage;
    this.#onPick = onPick;
    canvas.onpointerdown = (event) => this.#startDrag(event);
    canvas.onpointermove = (event) => this.#updateDrag(event);
    canvas.onpointerup = () => this.#finishDrag();
    canvas.onpointercancel = () => (this.#drag = null);
    canvas.onmousedown = (event) => event.preventDefault(); // after a tap, it would take the focus from the name input
    canvas.onkeydown = (event) => this.#handleKey(event);
    canvas.onfocus = () => {
      this.#cursor ??= [canvas.width / 2, canvas.height / 2];
      this.draw();
    };
    setInterval(() => this.#updateStaleIndicator(), 250);
    runPollingLoop(() => this.#pollImage());
  }

  get displayedImage() {
    return this.pinnedImage ?? this.currentImage;
  }

  draw() {
    if (!this.displayedImage) return;
    const canvas = this.#canvas;
    const { bitmap } = this.displayedImage;
    if (canvas.width !== bitmap.width || canvas.height !== bitmap.height) {
      canvas.width = bitmap.width;
      canvas.height = bitmap.height;
    }
    const context = canvas.getContext("2d");
    context.drawImage(bitmap, 0, 0);
    const scale = this.#getScale();
    const path = new Path2D();
    if (this.#drag) {
      const [x0, y0, x1, y1] = [...this.#drag.start, ...this.#drag.end];
      path.rect(x0, y0, x1 - x0, y1 - y0);
    }
    if (this.#cursor && document.activeElement === canvas) {
      const [x, y] = this.#cursor;
      const radius = CURSOR_RADIUS_PIXELS / scale;
      path.moveTo(x + radius, y);
      path.arc(x, y, radius, 0, 2 * Math.PI);
    }
    for (const [color, lineWidth] of [["black", 4], ["white", 2]]) {
      context.strokeStyle = color;
      context.lineWidth = lineWidth / scale;
      context.stroke(path);
    }
  }

  async #pollImage() {
    // Freeze the image during a drag, and put no load on the robot while the tab is hidden.
    if (document.hidden || this.#drag) return sleep(50);
    const view = this.view;
    const image = await fetchImage(view, this.currentImage);
    if (!image) return;
    if (this.#drag || view !== this.view) return image.bitmap.close();
    this.currentImage?.bitmap.close();
    this.currentImage = image;
    this.#receiveTime = performance.now();
    this.draw();
    this.#onImage(this.currentImage);
  }

  #updateStaleIndicator() {
    if (this.#drag) this.#receiveTime = performance.now();
    const isStale = this.isLive && !this.pinnedImage && performance.now() - this.#receiveTime > STALE_TIMEOUT_MS;
    this.#canvas.classList.toggle("stale", isStale);
  }

  #startDrag(event) {
    if (!this.displayedImage || event.button) return;
    this.#canvas.setPointerCapture(event.pointerId);
    const point = this.#toCameraPixel(event);
    this.#drag = { start: point, end: point, image: this.displayedImage };
    this.onPress(this.#drag.image);
  }

  #updateDrag(event) {
    if (!this.#drag) return;
    this.#drag.end = this.#toCameraPixel(event);
    this.draw();
  }

  #finishDrag() {
    if (!this.#drag) return;
    const [x0, y0] = this.#drag.start;
    const [x1, y1] = this.#drag.end;
    const { image } = this.#drag;
    this.#drag = null;
    const isClick = Math.hypot(x1 - x0, y1 - y0) * this.#getScale() < DRAG_THRESHOLD_PIXELS;
    const box = [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
    this.#onPick(isClick ? [x0, y0] : box, image);
    this.draw();
  }

  #handleKey(event) {
    const direction = ARROW_DIRECTIONS[event.key];
    if (direction) {
      const step = this.#canvas.width / CURSOR_STEPS_PER_WIDTH;
      const [x, y] = this.#cursor;
      this.#cursor = this.#clampToImage(x + direction[0] * step, y + direction[1] * step);
    } else if (event.key === "Enter" && this.displayedImage) {
      this.#onPick(this.#cursor, this.displayedImage);
    } else {
      return;
    }
    event.preventDefault();
    this.draw();
  }

  // Screen pixels per camera pixel.
  #getScale() {
    const { clientWidth, clientHeight, width, height } = this.#canvas;
    return Math.min(clientWidth / width, clientHeight / height);
  }

  #toCameraPixel(event) {
    const bounds = this.#canvas.getBoundingClientRect();
    const scale = this.#getScale();
    const x = this.#canvas.width / 2 + (event.clientX - bounds.x - bounds.width / 2) / scale;
    const y = this.#canvas.height / 2 + (event.clientY - bounds.y - bounds.height / 2) / scale;
    return this.#clampToImage(x, y);
  }

  #clampToImage(x, y) {
    const clamp = (value, size) => Math.min(Math.max(value, 0), size - 1);
    return [clamp(x, this.#canvas.width), clamp(y, this.#canvas.height)];
  }
}
