"""Rewrite the end of docs/configuration.md from the files under conf/, which are the reference."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "configuration.md"
MARK = "<!-- scripts/config_reference.py writes the rest of this page. -->\n"


def page() -> str:
    """Return the page as it should stand."""
    parts, conf = [PAGE.read_text().partition(MARK)[0] + MARK], ROOT / "conf"
    for folder in [conf, *sorted(path for path in conf.iterdir() if path.is_dir())]:
        parts.append(f"## {'Commands' if folder == conf else f'`{folder.name}=`'}\n")
        parts += [f"### {path.stem}\n\n```yaml\n{path.read_text()}```\n" for path in sorted(folder.glob("*.yaml"))]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page())
