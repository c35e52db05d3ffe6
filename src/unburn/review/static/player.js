// Playback and frame stepping. If the browser cannot decode the video, frames come from the server.

import { findFloorIndex } from "./binary_search.js";
import { getElement } from "./dom.js";

export class Player extends EventTarget {
  time = 0; // always the start of a frame
  isPlaying = false;
  #usesNativeDecoder;
  #isLoadingFrame = false;
  #wallClockOrigin = 0; // the wall clock at time 0, while playing without the browser's decoder

  constructor(videoUrl, videoInfo) {
    super();
    Object.assign(this, { videoUrl, frameTimes: videoInfo.frame_times, duration: videoInfo.duration });
    this.time = this.frameTimes[0];
    getElement("frame-area").style.setProperty("--aspect-ratio", videoInfo.width / videoInfo.height);
    getElement("frame").onload = getElement("frame").onerror = () => {
      this.#isLoadingFrame = false;
      this.#showFrame();
    };
    getElement("video").onerror = () => this.#useServerFrames();
    getElement("video").onloadedmetadata = () => (getElement("video").videoWidth ? this.#showFrame() : this.#useServerFrames());
    this.#usesNativeDecoder = videoInfo.allows_native_playback;
    if (videoInfo.allows_native_playback) getElement("video").src = `${videoUrl}/media`;
    else this.#useServerFrames();
  }

  #useServerFrames() {
    this.#usesNativeDecoder = false;
    getElement("video").pause();
    [getElement("video").hidden, getElement("frame").hidden] = [true, false];
    this.#showFrame();
  }

  /** Return the start time of the frame that is displayed at `time`. */
  snapToFrame = (time) => this.frameTimes[findFloorIndex(this.frameTimes, time + 0.0011)];

  /** A time inside the current frame that rounding cannot move to the previous frame. */
  get sampleTime() {
    return this.time + 0.002;
  }

  seekTo(time) {
    this.time = this.snapToFrame(time);
    this.#wallClockOrigin = performance.now() / 1000 - this.time;
    this.#showFrame();
    this.#emitTimeUpdate();
  }

  stepFrames(frameCount) {
    this.togglePlayback(false);
    const index = findFloorIndex(this.frameTimes, this.sampleTime) + frameCount;
    this.seekTo(this.frameTimes[Math.max(0, Math.min(index, this.frameTimes.length - 1))]);
  }

  togglePlayback(shouldPlay = !this.isPlaying) {
    if (shouldPlay === this.isPlaying) return;
    this.isPlaying = shouldPlay;
    if (!shouldPlay) getElement("video").pause();
    this.seekTo(shouldPlay && this.time >= this.frameTimes.at(-1) ? 0 : this.time);
    if (shouldPlay && this.#usesNativeDecoder) getElement("video").play().catch(() => {});
    if (shouldPlay) requestAnimationFrame(this.#advancePlayback);
  }

  #advancePlayback = () => {
    if (!this.isPlaying) return;
    this.time = this.snapToFrame(this.#usesNativeDecoder ? getElement("video").currentTime : performance.now() / 1000 - this.#wallClockOrigin);
    if (!this.#usesNativeDecoder) this.#showFrame();
    this.#emitTimeUpdate();
    if (this.time >= this.frameTimes.at(-1)) this.togglePlayback(false);
    else requestAnimationFrame(this.#advancePlayback);
  };

  #showFrame() {
    const url = `${this.videoUrl}/frame?time=${this.sampleTime}`;
    if (this.#usesNativeDecoder) getElement("video").currentTime = this.sampleTime;
    else if (!this.#isLoadingFrame && getElement("frame").getAttribute("src") !== url) {
      this.#isLoadingFrame = true; // one request at a time: playback drops frames to stay in real time
      getElement("frame").src = url;
    }
  }

  #emitTimeUpdate = () => this.dispatchEvent(new Event("timeupdate"));
}
