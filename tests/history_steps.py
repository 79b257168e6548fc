"""Steps in the app's history that several test files take."""

import csv
import io

COPY_ENTRY = """async (store, changes) => {
  const [entry] = await store.readEntries();
  await store.deleteEntries([entry.id]);
  for (const [n, change] of changes.entries()) await store.updateEntry("", () => ({...entry, ...change, id: `${n}`}));
}"""


def exported_rows(phone):
    content = phone.download("Export as CSV").read_bytes()
    assert content.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def copy_entry(phone, changes):
    """Replaces the newest entry by copies of it, each with some changes."""
    phone.go("history")
    phone.call("history/store.js", COPY_ENTRY, changes)
    phone.go("settings")
    phone.go("history")


def correct(phone, typed, choice):
    phone.press("Correct the answer")
    phone.page.get_by_label("Search, or type a new name").fill(typed)
    phone.page.get_by_role("dialog").get_by_role("button", name=choice).click()
    phone.page.wait_for_selector(".correction")
