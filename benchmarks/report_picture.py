"""Save the top of a report as a PNG.

python benchmarks/report_picture.py RUN/report.html docs/report.png
"""

import argparse
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright


def main() -> None:
    parser = argparse.ArgumentParser(description="Save the top of a report as a PNG.")
    parser.add_argument("report", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--width", type=int, default=1120, help="The window's width, in CSS pixels.")
    parser.add_argument("--until", default="calibration", help="The id of the last section to show, or `top`.")
    parser.add_argument("--scale", type=float, default=1.5, help="Image pixels for each CSS pixel.")
    arguments = parser.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": arguments.width, "height": 800}, device_scale_factor=arguments.scale)
        page.goto(arguments.report.resolve().as_uri())
        last = page.locator("header" if arguments.until == "top" else f"#{arguments.until}").bounding_box()
        area = {"x": 0, "y": 0, "width": arguments.width, "height": last["y"] + last["height"] + 32}
        page.screenshot(path=arguments.picture, full_page=True, clip=area)


if __name__ == "__main__":
    main()
