"""Caption styles seen in films, broadcasts and social video, written as ASS scripts for libass."""

import random
from collections.abc import Callable, Iterator
from dataclasses import replace

from pysubs2 import Alignment, Color, SSAEvent, SSAFile, SSAStyle
from suite import Case, Cue

WHITE, BLACK, YELLOW = Color(255, 255, 255), Color(0, 0, 0), Color(255, 228, 60)
UNSPACED_LANGUAGES = {"zh", "ja"}
FADE_MS = 200


class Script:
    """The events that libass renders, and the cues that a recognizer should report."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.random = random.Random(f"{case.directory.name}/{case.name}")
        self.scale = min(case.size) / 720
        self.cues: list[Cue] = []
        self.ass = SSAFile()
        self.ass.info.update(PlayResX=str(case.size[0]), PlayResY=str(case.size[1]))
        self.ass.info["YCbCr Matrix"] = "None"

    def define_style(
        self,
        name: str = "Default",
        size: float = 44,
        outline: float = 2.2,
        shadow: float = 0,
        margin_fraction: float = 0.06,
        **fields: object,
    ) -> None:
        width, height = self.case.size
        style = SSAStyle(
            fontname=self.case.font,
            fontsize=size * self.scale,
            outline=outline * self.scale,
            shadow=shadow * self.scale,
            primarycolor=WHITE,
            outlinecolor=BLACK,
            marginl=width // 10,
            marginr=width // 10,
            marginv=round(height * margin_fraction),
        )
        self.ass.styles[name] = replace(style, **fields)

    def add_event(self, start: int, end: int, text: str, style: str = "Default") -> None:
        # Half a frame early, so that rounding to ASS's centiseconds cannot move an edge.
        start_ms, end_ms = (max(0, round((f - 0.5) * 1000 / self.case.fps)) for f in (start, end))
        self.ass.append(SSAEvent(start=start_ms, end=end_ms, text=text, style=style))

    def iter_lines(self, lang: str) -> Iterator[str]:
        """Yield the suite's lines in order from a random index, so that similar lines stay adjacent."""
        pool = self.case.lines[lang]
        index = self.random.randrange(len(pool))
        while True:
            yield pool[index % len(pool)]
            index += 1

    def iter_dialogue_cues(self) -> Iterator[Cue]:
        """Yield cues timed like speech: half are consecutive, and the rest follow a short or long gap."""
        fps, frame_index = self.case.fps, self.random.choice([0, 7, 13])
        seconds_per_character = 0.16 if self.case.lang in UNSPACED_LANGUAGES else 0.045
        for text in self.iter_lines(self.case.lang):
            end = min(
                frame_index + round(fps * (0.3 + seconds_per_character * len(text))), self.case.frame_count
            )
            if end - frame_index < fps * 0.35:
                return
            yield Cue(frame_index, end, text)
            frame_index = end + self.random.choice([0, 0, 0, 0, 2, 2, fps // 2, fps])

    def add_dialogue(self, tags: str = "", tolerance: int = 1) -> None:
        for cue in self.iter_dialogue_cues():
            self.add_event(cue.start, cue.end, tags + cue.text)
            self.cues.append(replace(cue, tolerance=tolerance))

    def add_word_by_word_dialogue(self, format_words: Callable[[list[str], int], str], upper: bool) -> None:
        """Add one cue per phrase, with one event per word."""
        for cue in self.iter_dialogue_cues():
            words = (cue.text.upper() if upper else cue.text).split()
            span = (cue.end - cue.start) * 0.8
            word_starts = [cue.start + round(span * i / len(words)) for i in range(len(words))]
            for i, (start, end) in enumerate(zip(word_starts, [*word_starts[1:], cue.end], strict=True)):
                self.add_event(start, end, format_words(words, i))
            self.cues.append(replace(cue, text=" ".join(words)))


def add_outline_captions(script: Script) -> None:
    script.define_style()
    script.add_dialogue()


def add_shadow_captions(script: Script) -> None:
    script.define_style(outline=1, shadow=3, primarycolor=YELLOW, backcolor=Color(0, 0, 0, 70), italic=True)
    script.add_dialogue()


def add_glow_captions(script: Script) -> None:
    script.define_style(size=48, outline=4, outlinecolor=Color(0, 0, 0, 60), bold=True)
    script.add_dialogue(rf"{{\blur{5 * script.scale:.1f}}}")


def add_bare_captions(script: Script) -> None:
    script.define_style(outline=0, bold=True)
    script.add_dialogue()


def add_tinted_box_captions(script: Script) -> None:
    script.define_style(outline=0, shadow=8, borderstyle=4, backcolor=Color(8, 8, 8, 100))
    script.add_dialogue()


def add_solid_box_captions(script: Script) -> None:
    script.define_style(
        size=40,
        outline=0,
        shadow=7,
        borderstyle=4,
        backcolor=WHITE,
        margin_fraction=0.2,
        primarycolor=Color(20, 20, 20),
        bold=True,
    )
    script.add_dialogue()


def add_fade_captions(script: Script) -> None:
    script.define_style(shadow=1.5)
    script.add_dialogue(rf"{{\fad({FADE_MS},{FADE_MS})}}", tolerance=FADE_MS * script.case.fps // 1000)


def add_karaoke_captions(script: Script) -> None:
    def format_words(words: list[str], word_index: int) -> str:
        return " ".join(rf"{{\c&H30FF40&}}{w}{{\r}}" if i == word_index else w for i, w in enumerate(words))

    script.define_style(size=58, outline=4.5, shadow=2, margin_fraction=0.28, bold=True)
    script.add_word_by_word_dialogue(format_words, upper=True)


def add_build_up_captions(script: Script) -> None:
    def format_words(words: list[str], word_index: int) -> str:
        return " ".join(words[: word_index + 1]) + r"{\alpha&HFF&} " + " ".join(words[word_index + 1 :])

    script.define_style(
        size=56,
        outline=1.5,
        shadow=2,
        margin_fraction=0.12,
        bold=True,
        primarycolor=YELLOW,
        alignment=Alignment.TOP_LEFT,
    )
    script.add_word_by_word_dialogue(format_words, upper=False)


def add_pop_captions(script: Script) -> None:
    """Show two words at a time, each pair scaling up to its full size."""
    script.define_style(size=84, outline=5, margin_fraction=0.4, bold=True)
    scale_animation = r"{\fscx70\fscy70\t(0,120,\fscx100\fscy100)}"
    frame_index = 4
    for line in script.iter_lines(script.case.lang):
        words = line.upper().split()
        for i in range(0, len(words), 2):
            end = frame_index + round(script.case.fps * script.random.uniform(0.35, 0.7))
            if end > script.case.frame_count:
                return
            text = " ".join(words[i : i + 2])
            script.add_event(frame_index, end, scale_animation + text)
            script.cues.append(Cue(frame_index, end, text))
            frame_index = end
        frame_index += 6


def add_bilingual_captions(script: Script) -> None:
    script.define_style(size=46, outline=1.8, shadow=1)
    english = (line for line in script.iter_lines("en") if len(line) < 60)
    for cue in script.iter_dialogue_cues():
        translation = next(english)
        script.add_event(
            cue.start, cue.end, rf"{cue.text}\N{{\fs{30 * script.scale:.0f}\c&H80D0F0&}}{translation}"
        )
        script.cues.append(replace(cue, text=f"{cue.text} {translation}"))


def add_titled_captions(script: Script) -> None:
    """Add subtitles at the bottom and an independently timed title at the top."""
    add_outline_captions(script)
    script.define_style(
        "Title",
        size=62,
        outline=3,
        bold=True,
        primarycolor=Color(255, 110, 90),
        alignment=Alignment.TOP_CENTER,
    )
    half, titles = script.case.frame_count // 2, script.iter_lines("titles")
    for start, end in (9, half - 20), (half + 11, script.case.frame_count - 15):
        text = next(titles)
        script.add_event(start, end, text, "Title")
        script.cues.append(Cue(start, end, text))


def add_no_captions(script: Script) -> None:
    script.define_style()


STYLES = {
    "outline": add_outline_captions,
    "shadow": add_shadow_captions,
    "glow": add_glow_captions,
    "bare": add_bare_captions,
    "tinted_box": add_tinted_box_captions,
    "solid_box": add_solid_box_captions,
    "fade": add_fade_captions,
    "karaoke": add_karaoke_captions,
    "build_up": add_build_up_captions,
    "pop": add_pop_captions,
    "bilingual": add_bilingual_captions,
    "titled": add_titled_captions,
    "none": add_no_captions,
}


def create_caption_script(case: Case) -> Script:
    script = Script(case)
    STYLES[case.style](script)
    script.cues.sort(key=lambda cue: cue.start)
    return script


def create_watermark_script(case: Case) -> Script:
    script = Script(case)
    script.define_style(
        size=26,
        outline=0,
        margin_fraction=0.03,
        marginr=case.size[0] // 40,
        bold=True,
        fontname="DejaVu Sans",
        primarycolor=Color(255, 255, 255, 70),
        alignment=Alignment.TOP_RIGHT,
    )
    script.add_event(0, case.frame_count + 1, case.watermark_text)
    return script
