"""The fonts of overlays and plots: DejaVu Sans, and Noto Sans CJK for Chinese, Japanese and Korean names."""

from contextlib import AbstractContextManager
from functools import cache, lru_cache
from itertools import groupby

from noto_cjk_sans_jp_regular import FONT_PATH as CJK_FONT_PATH
from PIL import ImageFont


@cache
def get_default_font_path() -> str:
    import matplotlib

    return f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans-Bold.ttf"


@lru_cache(maxsize=16)
def load_font(path: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, size)


@cache
def read_code_points(path: str) -> frozenset[int]:
    from matplotlib.ft2font import FT2Font

    return frozenset(FT2Font(path).get_charmap())


def select_font_path(character: str) -> str:
    default_path = get_default_font_path()
    return (
        default_path if character.isascii() or ord(character) in read_code_points(default_path) else str(CJK_FONT_PATH)
    )


def split_by_font(text: str, size: int) -> list[tuple[str, ImageFont.FreeTypeFont]]:
    """Return the consecutive runs of `text` with the font of each, because Pillow has no font fallback."""
    return [("".join(run), load_font(path, size)) for path, run in groupby(text, select_font_path)]


def measure_text(text: str, size: int) -> float:
    """Return the width of `text` in pixels."""
    return sum(font.getlength(run) for run, font in split_by_font(text, size))


@cache
def register_cjk_font() -> str:
    """Make the CJK font available to matplotlib, and return its family name."""
    from matplotlib import font_manager

    font_manager.fontManager.addfont(str(CJK_FONT_PATH))
    return font_manager.get_font(str(CJK_FONT_PATH)).family_name


def use_plot_fonts() -> AbstractContextManager[None]:
    """Return a context in which matplotlib draws any class name literally, dollar signs and CJK included."""
    from matplotlib import rc_context

    return rc_context({"text.parse_math": False, "font.family": ["DejaVu Sans", register_cjk_font()]})
