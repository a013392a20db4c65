"""Draws motion that is nobody into a BGR image of any size, as it is at a given time."""

from functools import cache

import cv2
import numpy as np


def clock(image, seconds):
    """In white on black, as cameras draw it. The minute changes after 20 s."""
    minutes, rest = divmod(int(seconds) + 40, 60)
    scale = image.shape[0] / 720
    for colour, thickness in ((0, 6), (255, 2)):
        text, corner = (
            f"2026-03-14 09:{minutes:02}:{rest:02}",
            (round(20 * scale), round(40 * scale)),
        )
        width = max(round(thickness * scale), 1)
        cv2.putText(image, text, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, (colour,) * 3, width)


def rain(image, seconds):
    """Bright streaks, which are elsewhere in every frame."""
    height, width = image.shape[:2]
    random, streaks = np.random.default_rng(round(1000 * seconds)), image.copy()
    starts = random.random((200, 1, 2)) * (width, height)
    lines = starts + np.array([[0, 0], [0.01, 0.06]]) * height
    cv2.polylines(streaks, lines.astype(np.int32), False, (235,) * 3, max(height // 360, 1))
    cv2.addWeighted(image, 0.5, streaks, 0.5, 0, dst=image)


def trees(image, seconds):
    """Leaves over the left third, which sway in gusts."""
    height, width = image.shape[0], image.shape[1] // 3
    down, across = np.mgrid[:360, :214].astype(np.float32)
    gust = 3 + 2 * np.sin(0.7 * seconds)
    across += gust * np.sin(4.1 * seconds + down / 40) + np.sin(9.3 * seconds + across / 15)
    down += 0.5 * gust * np.sin(3.3 * seconds + across / 30)
    swayed = cv2.remap(
        _leaves(), across.astype(np.float32), down, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT
    )
    image[:, :width] = cv2.resize(swayed, (width, height))


@cache
def _leaves():
    light = cv2.resize(np.random.default_rng(0).random((60, 36)), (214, 360))
    return (light[..., None] * (90, 200, 110) + 15).astype(np.uint8)


WEATHERS = {"clock": clock, "rain": rain, "trees": trees}
