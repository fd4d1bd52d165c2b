"""A real pseudo-terminal, at which a test types and reads."""

import os
import pty
import re
import termios
import threading
from contextlib import suppress

from tests.servers import wait_until


class Terminal:
    """Give `device` to a process as its standard streams, or open it in this one."""

    def __init__(self, columns=100):
        self._keyboard, self.device = pty.openpty()
        termios.tcsetwinsize(self.device, (40, columns))
        self._received, self._seen = bytearray(), 0
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.device)
        self._reader.join(30)
        os.close(self._keyboard)

    @property
    def raw(self):
        return bytes(self._received).decode(errors="replace").replace("\r\n", "\n")

    @property
    def text(self):
        """What has been printed, without colours and movements of the cursor."""
        return re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", self.raw)

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    def wait_for(self, words):
        """Wait until these words are printed, after those that were last waited for."""
        try:
            wait_until(lambda: words in self.text[self._seen :], 90)
        except AssertionError:
            raise AssertionError(f"{words!r} did not appear in:\n{self.text}") from None
        self._seen = self.text.index(words, self._seen) + len(words)

    def _read(self):
        with suppress(OSError):  # Linux raises this once the device has been closed everywhere.
            while data := os.read(self._keyboard, 65_536):
                self._received += data
