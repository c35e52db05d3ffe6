"""The review page, driven in Chromium against the real server."""

import http.client
import json
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from clips import CaptionSpec, create_background, create_clip, decode_frames
from helpers import COMMAND, probe_frame_times, recognize_text, run_cli, run_ffmpeg

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=90_000)

# Runs the CLI with frequent checkpoints. Erasing blocks at 4 s of video while the file `pause` exists.
PAUSABLE_EXPORT_SCRIPT = """
import pathlib, sys, time
import unburn.cli, unburn.media.packet_log as packet_log, unburn.review.tasks as tasks

packet_log.CHECKPOINT_INTERVAL_SECONDS = 0.2
pause_path = pathlib.Path(sys.argv[2]).with_name("pause")
update_progress = tasks.TaskRunner._update_progress

def update_progress_or_pause(self, stage, seconds, total):
    update_progress(self, stage, seconds, total)
    if stage == "erasing":
        print(seconds, flush=True)
        while seconds >= 4 and pause_path.exists():
            time.sleep(0.05)

tasks.TaskRunner._update_progress = update_progress_or_pause
unburn.cli.main()
"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium_path := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium_path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def exit_stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_server(exit_stack):
    """A function that starts a server and returns its URL. Its `process` attribute is the latest server."""

    def start_process(path, command=COMMAND):
        arguments = [*command, "review", str(path), "--no-browser"]
        process = exit_stack.enter_context(subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True))
        exit_stack.callback(process.kill)
        start_process.process = process
        return process.stdout.readline().strip()

    return start_process


@pytest.fixture
def open_page(browser, exit_stack):
    context, errors = browser.new_context(viewport={"width": 1400, "height": 860}), []
    exit_stack.callback(context.close)
    context.on("weberror", lambda error: errors.append(error.error))

    def open_url(url, poll=True):
        """Without `poll`, the page is not notified of other tabs' edits."""
        page = context.new_page()
        if not poll:
            page.route("**/state", lambda route: route.abort())
        page.goto(url)
        wait_until_saved(page)
        return page

    yield open_url
    assert not errors


@pytest.fixture
def open_entries(two_cue_video, start_server, open_page):
    """A function that opens `two_cue_video` with an overlay file of the given entries."""
    return lambda *entries: open_page(start_server(write_overlay_file(two_cue_video, *entries)))


def create_entry(entry_id, text, start=None, end=None, **fields):
    start = entry_id * 0.0004 if start is None else start
    box = {"x": 200, "y": 296, "width": 240, "height": 36, "matte": "ink"}
    return {"id": entry_id, "start": start, "end": end or start + 0.2, "text": text, "boxes": [box]} | fields


# The captions of `two_cue_video`.
TWO_ENTRIES = create_entry(1, "Hello there.", 0.16, 0.64), create_entry(2, "See you on Friday!", 0.8, 1.28)


def write_overlay_file(video, *entries):
    video.with_suffix(".json").write_text(json.dumps({"version": 1, "overlays": entries}))
    return video


def read_fields(video, *keys):
    """Return the values of `keys` for each entry of the overlay file."""
    entries = json.loads(video.with_suffix(".json").read_bytes())["overlays"]
    return [tuple(entry[key] for key in keys) if len(keys) > 1 else entry[keys[0]] for entry in entries]


def wait_until_saved(page):
    expect(page.locator("#save-status")).to_contain_text("Saved in")


def get_texts(page):
    wait_until_saved(page)
    return [field.input_value() for field in page.locator(".text").all()]


def click_button(page, name):
    page.get_by_role("button", name=name).click()


def start_export(page, label):
    click_button(page, "Export")
    click_button(page, label)


def export_file(page, label, file_name):
    start_export(page, label)
    expect(page.locator("#notice-text")).to_have_text(f"Wrote {file_name}")


def seek_to(page, seconds):
    page.locator("#position").fill(str(seconds))


def enter_time(field, text):
    field.fill(text)
    field.press("Enter")


def draw_box(page, left, top, right, bottom):
    """The coordinates are fractions of the frame size."""
    click_button(page, "Draw box")
    bounds = page.locator("#boxes").bounding_box()
    page.mouse.move(bounds["x"] + left * bounds["width"], bounds["y"] + top * bounds["height"])
    page.mouse.down()
    page.mouse.move(bounds["x"] + right * bounds["width"], bounds["y"] + bottom * bounds["height"])
    page.mouse.up()


def test_scan_edit_and_export(tmp_path, start_server, open_page):
    captions = [
        CaptionSpec(4, 20, "The ferry is late,"),
        CaptionSpec(20, 36, "so we will walk."),
        CaptionSpec(40, 56, "Goodbye now."),
    ]
    corner_text = CaptionSpec(0, 60, "Pier Four", position=(0.15, 0.1), size=22)
    video = create_clip(tmp_path / "walk.mp4", [*captions, corner_text], frames=60).path
    page = open_page(start_server(video))
    assert get_texts(page) == [corner_text.text, *(caption.text for caption in captions)]
    expect(page.locator(".thumbnail").nth(1)).not_to_have_js_property("naturalWidth", 0)

    page.locator(".delete").first.click()
    page.locator(".text").first.fill("The boat is late,")
    page.locator(".merge").first.click()
    draw_box(page, 0.03, 0.03, 0.3, 0.18)
    expect(page.locator(".cue")).to_have_count(3)
    wait_until_saved(page)

    page.reload()
    assert get_texts(page) == ["Pier Four", "The boat is late,\nso we will walk.", "Goodbye now."]
    export_file(page, "SRT", "walk.srt")
    srt_path = tmp_path / "walk.srt"
    assert "00:00:00,160 --> 00:00:01,440\nThe boat is late,\nso we will walk.\n" in srt_path.read_text()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_bytes() == srt_path.read_bytes()
    export_file(page, "Clean video", "walk.clean.mp4")
    frames = decode_frames(tmp_path / "walk.clean.mp4")
    assert [recognize_text(frame) for frame in frames[10::18]] == ["", "", ""]
    process = run_cli("erase", video, "--overlays", tmp_path / "walk.json", "-o", tmp_path / "cli.mp4")
    assert process.returncode == 0
    assert np.array_equal(frames, decode_frames(tmp_path / "cli.mp4"))


def test_keyboard_shortcuts_edit_cues(two_cue_video, open_entries):
    page = open_entries(
        create_entry(1, "one two"), create_entry(2, "thre", confidence=0.8), create_entry(3, "four")
    )
    expect(page.locator(".needs-review")).to_have_count(1)
    for key in ["n", "End", "e", "Escape", "ArrowDown", "e", "k", "ArrowUp", "ArrowUp", "s"]:
        page.keyboard.press(key)
    assert sorted(get_texts(page)) == ["four", "one", "three", "two"]
    expect(page.locator(".needs-review")).to_have_count(0)
    page.keyboard.press("Control+z")
    page.keyboard.press("Control+z")
    assert get_texts(page) == ["one two", "three", "four"]
    page.keyboard.press("Control+Shift+z")
    wait_until_saved(page)
    assert read_fields(two_cue_video, "text", "kind") == [
        ("one two", "caption"),
        ("three", "caption"),
        ("four", "title"),
    ]


def test_unsupported_codec_plays_and_compares(two_cue_video, start_server, open_page):
    video, screenshot_path = two_cue_video.with_name("archive.mkv"), two_cue_video.with_name("frame.png")
    run_ffmpeg("-i", two_cue_video, "-c:v", "ffv1", video)
    page = open_page(start_server(write_overlay_file(video, *TWO_ENTRIES)))
    expect(page.locator("#frame")).to_have_js_property("naturalWidth", 640)
    click_button(page, "Play")
    expect(page.locator("#timecode")).to_have_text("0:00:01.400")
    for _ in range(10):
        page.keyboard.press("ArrowLeft")
    expect(page.locator("#timecode")).to_have_text("0:00:01.000")
    expect(page.locator(".box:not(.retained)")).to_have_count(1)
    page.keyboard.press("c")
    expect(page.locator("#after")).to_be_visible()
    for slider_value, expected_text in ("100", "See you on Friday!"), ("0", ""):
        page.locator("#slider").fill(slider_value)
        page.locator("#frame-area").screenshot(path=screenshot_path)
        assert recognize_text(decode_frames(screenshot_path)[0][200:]) == expected_text


def test_conflicting_edit_is_rejected_and_others_are_kept(open_entries, open_page):
    page = open_entries(*TWO_ENTRIES)
    stale_page = open_page(page.url, poll=False)
    page.locator(".text").first.fill("from the first tab")
    wait_until_saved(page)
    stale_page.locator(".text").last.fill("no conflict")
    stale_page.locator(".text").first.fill("from the second tab")
    expect(stale_page.locator("#rejection")).to_contain_text("changed in another tab")
    expect(stale_page.locator("#rejected-texts")).to_have_text("from the second tab")
    expect(stale_page.locator(".text").first).to_have_value("from the first tab")
    expect(page.locator(".text").last).to_have_value("no conflict")
    click_button(stale_page, "Undo")
    assert get_texts(stale_page) == ["from the first tab", "See you on Friday!"]


@pytest.mark.parametrize("poll", [True, False])
def test_typing_in_cue_merged_by_another_tab_is_rejected(two_cue_video, open_entries, open_page, poll):
    merging_page = open_entries(*TWO_ENTRIES, create_entry(3, "Last.", 1.3, 1.4))
    page = open_page(merging_page.url, poll=poll)
    page.locator(".text").nth(1).press("End")
    merging_page.locator(".merge").first.click()
    wait_until_saved(merging_page)
    if poll:
        expect(page.locator(".selected .row-error")).to_contain_text("merged or deleted")
    page.keyboard.type("m")
    expect(page.locator(".selected .row-error")).to_contain_text("merged or deleted")
    page.keyboard.type("ske")  # each letter is also a shortcut
    expect(page.locator("#rejected-texts")).to_have_text("See you on Friday!mske")
    assert read_fields(two_cue_video, "text", "erase") == [
        ("Hello there.\nSee you on Friday!", True),
        ("Last.", True),
    ]


def test_concurrent_splits_get_distinct_ids(two_cue_video, start_server, open_page):
    url = start_server(write_overlay_file(two_cue_video, *TWO_ENTRIES))
    for index, page in enumerate([open_page(url, poll=False), open_page(url, poll=False)]):
        seek_to(page, (0.4, 1.0)[index])
        page.locator(".split").nth(index).click()
        wait_until_saved(page)
    assert read_fields(two_cue_video, "id", "text") == [
        (1, "Hello"),
        (3, "there."),
        (2, "See you"),
        (4, "on Friday!"),
    ]


def test_scrolling_keeps_focus_and_caret(two_cue_video, open_entries):
    page = open_entries(*(create_entry(number, f"Line {number}") for number in range(1, 201)))
    page.locator(".text").first.press("Home")
    page.keyboard.type("ab")
    page.locator("#list").evaluate("list => list.scrollTop = list.scrollHeight")
    expect(page.locator(".text").last).to_have_value("Line 200")
    page.keyboard.type("mske ")
    wait_until_saved(page)
    assert read_fields(two_cue_video, "text") == [
        "abmske Line 1",
        *(f"Line {number}" for number in range(2, 201)),
    ]


def test_unsaved_edit_is_transferred_to_restarted_server(two_cue_video, open_entries, start_server):
    page = open_entries(*TWO_ENTRIES)
    start_server.process.kill()
    start_server.process.wait()
    page.locator(".text").first.fill("Typed offline.")
    page.locator(".erase").last.uncheck()
    expect(page.locator("#save-status")).to_have_text("Not saved")
    page.get_by_label("New URL").fill(start_server(two_cue_video))
    with page.context.expect_page() as new_page:
        click_button(page, "Save there")
    expect(new_page.value.locator(".text").first).to_have_value("Typed offline.")
    wait_until_saved(new_page.value)
    assert read_fields(two_cue_video, "text", "erase") == [
        ("Typed offline.", True),
        ("See you on Friday!", False),
    ]


def test_failed_save_is_retried(two_cue_video, start_server, open_page):
    page = open_page(start_server(write_overlay_file(two_cue_video, *TWO_ENTRIES)), poll=False)
    two_cue_video.with_suffix(".json").write_text("{")
    page.locator(".text").first.fill("Retried.")
    expect(page.locator("#save-error")).to_contain_text("is not JSON")
    expect(page.locator("#save-status")).to_have_text("Not saved")
    write_overlay_file(two_cue_video, *TWO_ENTRIES)
    page.locator("#retry-save").dispatch_event("click")  # the automatic retry may have hidden the button
    wait_until_saved(page)
    assert read_fields(two_cue_video, "text")[0] == "Retried."


def test_malformed_replacements_lose_no_edit(two_cue_video, open_entries):
    page, replacements_path = open_entries(*TWO_ENTRIES), two_cue_video.with_name("unburn-replacements.txt")
    click_button(page, "Replacements")
    page.locator("#replacements-text").fill("Friday -> Monday")
    click_button(page, "Save")
    expect(page.locator("#replacements-error")).to_contain_text("Line 1")
    page.keyboard.press("Escape")
    expect(page.locator("#save-status")).to_have_text("Replacements not saved")
    click_button(page, "Replacements")
    expect(page.locator("#replacements-text")).to_have_value("Friday -> Monday")
    page.locator("#replacements-text").fill("Friday => Monday")
    click_button(page, "Save")
    expect(page.locator(".replaced-text").last).to_have_text("→ See you on Monday!")

    replacements_path.write_text("no arrow")
    page.locator(".text").first.fill("Still saved.")
    expect(page.locator("#replacements-warning")).to_contain_text("Line 1 of unburn-replacements.txt")
    assert get_texts(page)[0] == read_fields(two_cue_video, "text")[0] == "Still saved."


def test_invalid_time_is_reported_in_row_and_keeps_history(two_cue_video, open_entries):
    page = open_entries(*TWO_ENTRIES)
    page.locator(".text").first.fill("Edited.")
    end_field = page.locator(".end").first
    for text, expected_message in (
        ("soon", "is not a time"),
        ("0.1", "must be before"),
        ("9:00", "within the video"),
    ):
        enter_time(end_field, text)
        expect(page.locator(".row-error").first).to_contain_text(expected_message)
        expect(end_field).to_have_attribute("aria-invalid", "true")
        expect(end_field).to_have_value(text)
    enter_time(end_field, " ０,６ ")
    expect(page.locator(".row-error").first).to_be_hidden()
    wait_until_saved(page)
    assert read_fields(two_cue_video, "text", "end")[0] == ("Edited.", 0.6)
    click_button(page, "Undo")
    click_button(page, "Undo")
    wait_until_saved(page)
    assert read_fields(two_cue_video, "text", "end")[0] == ("Hello there.", 0.64)


def test_split_uses_playhead_and_current_caret_or_word_boundary(two_cue_video, open_entries):
    page = open_entries(
        create_entry(1, "one two three four", 0, 0.64), create_entry(2, "我们明天去北京", 0.8, 1.28)
    )
    text_field = page.locator(".text").first
    text_field.press("Home")
    text_field.press("ArrowRight")  # this caret is stale once the field loses the focus
    seek_to(page, 1)
    page.locator(".split").first.click()
    expect(page.locator(".row-error").first).to_contain_text("Move the playhead")
    seek_to(page, 0.48)
    page.locator(".split").first.click()
    expect(page.locator(".cue")).to_have_count(3)
    seek_to(page, 1.08)
    page.locator(".split").last.click()
    expect(page.locator(".cue")).to_have_count(4)
    seek_to(page, 0.4)
    for key in ["Home", "ArrowRight", "ArrowRight", "ArrowRight"]:
        text_field.press(key)
    page.locator(".split").first.click()
    wait_until_saved(page)
    assert read_fields(two_cue_video, "start", "end", "text") == [
        (0, 0.4, "one"),
        (0.4, 0.48, "two three"),
        (0.48, 0.64, "four"),
        (0.8, 1.08, "我们明天"),
        (1.08, 1.28, "去北京"),
    ]


def test_box_around_logo_adds_mark_from_current_frame(tmp_path, start_server, open_page):
    image = create_background(0)[:360, :640].copy()
    cv2.circle(image, (560, 60), 18, (255, 0, 0), -1)
    video = create_clip(tmp_path / "logo.mp4", [], frames=12, scene=lambda index: image).path
    page = open_page(start_server(write_overlay_file(video)))
    seek_to(page, 0.2)
    draw_box(page, 0.82, 0.08, 0.93, 0.26)
    expect(page.locator(".selected .kind")).to_have_value("mark")
    wait_until_saved(page)
    assert read_fields(video, "start", "end", "erase") == [(0, 0.2, False), (0.2, 0.48, True)]
    export_file(page, "Clean video", "logo.clean.mp4")
    frames = decode_frames(tmp_path / "logo.clean.mp4")
    has_logo = [bool(np.abs(frame[60, 560].astype(int) - (255, 0, 0)).max() < 30) for frame in frames]
    assert has_logo == [True] * 5 + [False] * 7


def test_erase_stays_disabled_after_kind_change_and_merge(two_cue_video, open_entries):
    page = open_entries(*TWO_ENTRIES)
    page.locator(".erase").last.uncheck()
    for kind in "title", "caption":
        page.locator(".kind").last.select_option(kind)
        wait_until_saved(page)
        assert read_fields(two_cue_video, "kind", "erase")[1] == (kind, False)
    page.locator(".merge").first.click()
    wait_until_saved(page)
    assert read_fields(two_cue_video, "erase") == [False]


def test_shortened_merged_cue_still_erases_both_captions(two_cue_video, open_entries):
    page = open_entries(*TWO_ENTRIES)
    page.locator(".merge").first.click()
    enter_time(page.locator(".end").first, "0.64")
    expect(page.locator(".cue")).to_have_count(2)
    export_file(page, "SRT", "talk.srt")
    expected_srt = "1\n00:00:00,160 --> 00:00:00,640\nHello there.\nSee you on Friday!\n\n"
    assert two_cue_video.with_suffix(".srt").read_text() == expected_srt
    export_file(page, "Clean video", "talk.clean.mp4")
    frames = decode_frames(two_cue_video.with_name("talk.clean.mp4"))
    assert [recognize_text(frames[index]) for index in (10, 30)] == ["", ""]


def test_long_text_is_fully_visible(open_entries):
    page = open_entries(
        create_entry(1, "A sentence that wraps. " * 12 + "\nLast line."), create_entry(2, "Next.")
    )
    text_field = page.locator(".text").first
    for typed_text in "", "\nOne more.\nAnd another.":
        text_field.press_sequentially(typed_text)
        assert text_field.evaluate("field => field.scrollHeight <= field.clientHeight")
        first_bounds, second_bounds = (row.bounding_box() for row in page.locator(".cue").all())
        assert first_bounds["y"] + first_bounds["height"] == pytest.approx(second_bounds["y"], abs=1)


def test_ime_composition_survives_rendering_and_is_one_edit(two_cue_video, open_entries, open_page):
    page = open_entries(create_entry(1, ""), create_entry(2, "Other."))
    other_page = open_page(page.url)
    page.locator(".text").first.focus()
    devtools = page.context.new_cdp_session(page)
    devtools.send("Input.imeSetComposition", {"text": "ni", "selectionStart": 2, "selectionEnd": 2})
    other_page.locator(".text").last.fill("Changed.")
    expect(page.locator(".text").last).to_have_value("Changed.")
    assert read_fields(two_cue_video, "text") == ["", "Changed."]
    devtools.send("Input.imeSetComposition", {"text": "nihao", "selectionStart": 5, "selectionEnd": 5})
    devtools.send("Input.insertText", {"text": "你好"})
    assert get_texts(page) == read_fields(two_cue_video, "text") == ["你好", "Changed."]
    page.keyboard.press("Control+z")
    assert get_texts(page) == ["", "Changed."]


def test_edit_marks_running_export_outdated_and_interrupted_export_resumes(tmp_path, start_server, open_page):
    video, pause_path = tmp_path / "long.mp4", tmp_path / "pause"
    create_clip(video, [CaptionSpec(0, 150, "Resume me.", size=20)], frames=150, size=(256, 144))
    box = {"x": 60, "y": 110, "width": 136, "height": 30, "matte": "ink"}
    write_overlay_file(video, create_entry(1, "Resume me.", 0, 6, boxes=[box]))
    command = [sys.executable, "-c", PAUSABLE_EXPORT_SCRIPT]
    pause_path.touch()
    page = open_page(start_server(video, command))
    start_export(page, "Clean video")
    assert any(float(line) >= 4 for line in start_server.process.stdout)
    start_server.process.kill()
    start_server.process.wait()
    assert not (tmp_path / "long.clean.mp4").exists()

    page = open_page(start_server(video, command))
    start_export(page, "Clean video")
    assert float(start_server.process.stdout.readline()) > 0.5, "the export restarted at the first frame"
    expect(page.locator("#task-label")).to_contain_text("Exporting")
    expect(page.locator("#outdated-exports")).to_be_hidden()
    page.locator(".text").fill("Edited.")
    expect(page.locator("#outdated-exports")).to_contain_text("Out of date: long.clean.mp4")
    pause_path.unlink()
    expect(page.locator("#notice-text")).to_have_text("Wrote long.clean.mp4")
    expect(page.locator("#outdated-exports")).to_be_visible()
    assert probe_frame_times(tmp_path / "long.clean.mp4") == probe_frame_times(video)


def test_large_cue_list_is_virtualized_and_searchable(two_cue_video, open_entries):
    markup = "<img src=x onerror=\"document.title='x'\"><b>Mira</b>"
    entries = (create_entry(number, f"Line {number} for Mlra") for number in range(1, 2000))
    page = open_entries(*entries, create_entry(2000, markup))
    assert page.locator(".cue").count() < 20
    page.locator("#list").evaluate("list => list.scrollTop = list.scrollHeight")
    expect(page.locator(".text").last).to_have_value(markup)
    assert page.locator("#rows b").count() == 0 and page.title() == "talk.mp4 · unburn"
    page.get_by_label("Find").fill("line 1234 ")
    assert get_texts(page) == ["Line 1234 for Mlra"]
    page.get_by_label("Find").fill("Mlra")
    page.get_by_label("Replace with").fill("Mira")
    click_button(page, "Replace all")
    wait_until_saved(page)
    assert two_cue_video.with_suffix(".json").read_text().count("for Mira") == 1999


def test_videos_in_directory_share_replacements(two_cue_video, start_server, open_page):
    directory = two_cue_video.parent
    for stem in "ep 10", "ep 2":
        write_overlay_file(
            shutil.copy(two_cue_video, directory / f"{stem}.mp4"), create_entry(1, f"lan plans {stem}")
        )
    two_cue_video.unlink()
    page = open_page(start_server(directory))
    assert page.locator("#video-selector option").all_inner_texts() == ["ep 2.mp4", "ep 10.mp4"]
    click_button(page, "Replacements")
    page.locator("#replacements-text").fill("lan => Ian")
    click_button(page, "Save")
    expect(page.locator(".replaced-text")).to_have_text("→ Ian plans ep 2")
    page.locator("#video-selector").select_option("ep 10.mp4")
    expect(page.locator(".replaced-text")).to_have_text("→ Ian plans ep 10")
    export_file(page, "Transcript", "ep 10.txt")
    assert (directory / "ep 10.txt").read_text() == "Ian plans ep 10\n"
    options = "--overlays", "ep 2.json", "--replacements", "unburn-replacements.txt", "-o", "-"
    assert "Ian plans ep 2" in run_cli("extract", "ep 2.mp4", *options, cwd=directory).stdout


def test_scan_shows_partial_results_and_export_can_be_cancelled(tmp_path, start_server, browser):
    clip = create_clip(tmp_path / "once.mp4", [CaptionSpec(5, 45, "Over and over.")], frames=50)
    run_ffmpeg("-stream_loop", "29", "-i", clip.path, "-c", "copy", tmp_path / "long.mp4")
    with browser.new_page() as page:
        page.goto(start_server(tmp_path / "long.mp4"))
        expect(page.locator(".text").first).to_have_value("Over and over.")
        expect(page.locator("#task-label")).to_contain_text("Scanning")
        assert not (tmp_path / "long.json").exists()
        wait_until_saved(page)
        start_export(page, "Clean video")
        expect(page.locator("#task-label")).to_contain_text("Exporting")
        click_button(page, "Cancel")
        expect(page.locator("#notice")).to_contain_text("cancelled")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["long.json", "long.mp4", "once.mp4"]


def test_server_rejects_invalid_requests(two_cue_video, start_server):
    two_cue_video.with_name("private.txt").write_text("not an export")
    two_cue_video.with_suffix(".srt").write_text("existing content")
    url = urlsplit(start_server(write_overlay_file(two_cue_video, create_entry(1, "text"))))

    def get_status(path, body=None, **headers):
        connection = http.client.HTTPConnection(url.netloc, timeout=30)
        headers["Content-Type"] = "application/json"
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        return connection.getresponse().status

    video_path = url.path + "videos/0/"
    assert url.hostname == "127.0.0.1" and get_status(url.path) == get_status(video_path + "overlays") == 200
    for path in "/", "/videos/0/media", "/" + "x" * 24 + "/videos":
        assert get_status(path) == 403
    for host in "example.test", f"localhost:{url.port}":
        assert get_status(url.path, Host=host) == 403
    for origin in "http://example.test", "null":
        assert get_status(video_path + "overlays", {"changes": []}, Origin=origin) == 403
    for path in (
        "static/../routes.py",
        "static/..%2Froutes.py",
        "videos/0/export?name=private.txt",
        "videos/1/media",
    ):
        assert get_status(url.path + path) == 404
    assert (
        get_status(video_path + "frame?time=nan")
        == get_status(video_path + "overlays", {"changes": [1]})
        == 400
    )
    assert get_status(video_path + "overlays", {"changes": [[9, None, {"start": 2, "end": 1}]]}) == 409
    assert get_status(video_path + "export", {"format": "../x", "overwrite": True}) == 422
    assert get_status(video_path + "export", {"format": "srt", "overwrite": False}) == 409
    assert two_cue_video.with_suffix(".srt").read_text() == "existing content"
    with socket.socket() as other_socket:  # the server is not bound to other loopback addresses
        other_socket.bind(("127.0.0.2", url.port))
    assert run_cli("review", two_cue_video, "--no-browser", "--port", url.port).returncode == 2


def test_unrelated_json_file_is_not_modified(two_cue_video, start_server, open_page):
    two_cue_video.with_suffix(".json").write_text('{"uploader": "x"}')
    expect(open_page(start_server(two_cue_video)).locator("#save-status")).to_have_text(
        "Saved in talk.overlays.json"
    )
    assert two_cue_video.with_suffix(".json").read_text() == '{"uploader": "x"}'
