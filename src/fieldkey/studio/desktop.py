"""Make an icon that starts the studio with no terminal."""

import os
import plistlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

from PIL import Image
from platformdirs import user_data_path, user_desktop_path

from fieldkey.errors import FieldkeyError
from fieldkey.files import replacing_file
from fieldkey.studio.launcher import own_folder
from fieldkey.web.bundle import STATIC

_NAME = "fieldkey studio"
_ARGUMENTS = ("-P", "-m", "fieldkey.studio.launcher")  # this Python is known; the folder of its scripts is not
_PICTURE = STATIC / "icons" / "icon-512.png"
# Paths go in and out as data, so none is ever read as PowerShell.
_MAKE_LINKS = f"""
$ErrorActionPreference = 'Stop'
[Console]::OutputEncoding = [Text.Encoding]::UTF8
foreach ($place in 'Programs', 'Desktop') {{
  $path = Join-Path ([Environment]::GetFolderPath($place)) '{_NAME}.lnk'
  $link = (New-Object -ComObject WScript.Shell).CreateShortcut($path)
  $link.TargetPath = $env:LINK_TARGET
  $link.Arguments = '{" ".join(_ARGUMENTS)}'
  $link.IconLocation = $env:LINK_ICON
  $link.Save()
  $path
}}
"""


def add_icon() -> list[Path]:
    """Put the icon among this user's programs, and return where. On Windows and Linux the desktop gets one too."""
    return {"win32": _on_windows, "darwin": _on_macos}.get(sys.platform, _on_linux)()


def _on_linux() -> list[Path]:
    # The desktop entry's rules: quoting, then its escapes for any string, then its field codes.
    program = re.sub(r'["`$\\]', r"\\\g<0>", sys.executable).replace("\\", "\\\\").replace("%", "%%")
    entry = (
        f"[Desktop Entry]\nType=Application\nName={_NAME}\nComment=Turn photos into a species identifier\n"
        f'Exec="{program}" {" ".join(_ARGUMENTS)}\nIcon={_PICTURE}\nTerminal=false\nCategories=Science;\n'
    )
    places = [user_data_path() / "applications", *filter(Path.is_dir, [user_desktop_path()])]
    return [_write_program(place / "fieldkey-studio.desktop", entry) for place in places]


def _on_macos() -> list[Path]:
    bundle = Path.home() / "Applications" / f"{_NAME}.app"
    # Finder gives a PATH without npm, and does not start a program again while its script still runs.
    command = shlex.join(["env", f"PATH={os.environ.get('PATH', os.defpath)}", sys.executable, *_ARGUMENTS])
    _write_program(bundle / "Contents" / "MacOS" / "studio", f"#!/bin/sh\nnohup {command} >/dev/null 2>&1 &\n")
    _draw(bundle / "Contents" / "Resources" / "icon.icns", "ICNS")
    about = {"Name": _NAME, "Executable": "studio", "IconFile": "icon.icns", "PackageType": "APPL"}
    with replacing_file(bundle / "Contents" / "Info.plist") as staged:
        staged.write_bytes(plistlib.dumps({f"CFBundle{name}": value for name, value in about.items()}))
    return [bundle]


def _on_windows() -> list[Path]:
    _draw(picture := own_folder() / "icon.ico", "ICO")
    made = subprocess.run(
        ["powershell", "-NoProfile", "-NonInteractive", "-Command", _MAKE_LINKS],
        env=os.environ | {"LINK_TARGET": str(Path(sys.executable).with_name("pythonw.exe")), "LINK_ICON": str(picture)},
        capture_output=True,
        encoding="utf-8-sig",
        errors="replace",
        check=False,
    )
    if made.returncode:
        raise FieldkeyError(f"Windows did not make the icon. It said: {made.stderr.strip():.300}")
    return [Path(line) for line in made.stdout.splitlines()]


def _draw(path: Path, form: str) -> None:
    with replacing_file(path) as staged, Image.open(_PICTURE) as picture:
        picture.convert("RGBA").save(staged, form)


def _write_program(path: Path, text: str) -> Path:
    with replacing_file(path) as staged:
        staged.write_bytes(os.fsencode(text))
    path.chmod(0o755)
    return path
