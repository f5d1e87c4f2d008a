"""Finds and reads the versions in a directory."""

import datetime
import itertools
import time
from collections.abc import Callable

from parcelio import fs
from parcelio.errors import DataLossError, InputError, NotFoundError
from parcelio.store import claims, manifest, markers, recovery
from parcelio.store.leases import Lease
from parcelio.store.markers import GRACE, WRITING, Listing, Marker
from parcelio.store.version import Version

_IDS_SHOWN = 10
_LEASE_TRIES = 100
_LEASE_PAUSE_SECONDS = 0.01


def _refuse_kind(path: str, found: str, wanted: str) -> None:
    raise InputError(f"{path} holds a {found}, not a {wanted}")


class Catalog:
    """The versions of one thing, for reading."""

    def __init__(
        self,
        path: fs.Path,
        kind: str,
        unversioned_kind: Callable[[str], str | None] | None = None,
        *,
        grace: datetime.timedelta = datetime.timedelta(0),
        check_kind: Callable[[str, str, str], None] = _refuse_kind,
        pinned_kind: str | None = None,
    ) -> None:
        """`unversioned_kind` says what a directory with no version holds, so that another kind is refused.

        `grace` is how long a pruned version's files stay where its readers cannot lock it. `check_kind` gets the path,
        another kind that it holds, and `kind`, and raises to refuse. The version of `pinned_kind` that was made last is
        never pruned.
        """
        self.path = fs.normalize(path)
        self.kind = kind
        self.folder = f"{self.path}/{markers.FOLDER}"
        self.grace = grace
        self.pinned_kind = pinned_kind
        self._check_kind = check_kind
        self._unversioned_kind = unversioned_kind

    def listing(self) -> Listing:
        return self._listing("")

    def settled_listing(self) -> Listing:
        """A listing for one who is about to change the store: each commit in it has its marker."""
        while (listing := self.listing()).pending:
            claims.settle(listing.pending)
        return listing

    def current(self) -> Version:
        return self.open(None)

    def open(self, version_id: str | None = None) -> Version:
        """The version with that id or tag, or the current one. Reads its manifest, and none of its files."""
        while True:
            listing = self._listing("c")  # claims and commits: on an object store, one request however large it is
            if listing.current is None or version_id not in (None, *listing.kept):
                listing = self.listing()
            version = self.read(self.find(listing, version_id))
            if version:
                return version

    def open_leased(self, version_id: str | None = None) -> tuple[Version, Lease]:
        """Like `open`, for a reader. The files stay while the lease lives, and so long the id can be opened again."""
        for tries in itertools.count():
            listing = self._listing("c")
            if listing.current is None or version_id not in (None, *listing.kept):
                listing = self.listing()
            marker = listing.readable.get(version_id or "") or self.find(listing, version_id)
            lease = Lease(*(f"{marker.directory}/{name}" for name in (marker.draft, manifest.NAME) if name))
            if lease.is_refused and tries < _LEASE_TRIES:
                time.sleep(_LEASE_PAUSE_SECONDS)
                continue
            version = self.read(marker)
            if version is None and marker.role == GRACE:
                self.find(listing, version_id)  # raises: its files have gone
            # A pruner removes markers under its own lock, so one that is still there now will see ours.
            if version and (not fs.is_local(self.folder) or self._is_still_marked(marker)):
                break
        assert version
        return version, lease

    def _is_still_marked(self, marker: Marker) -> bool:
        """Whether its version has a marker now: most often the same one, which spares a listing."""
        return fs.is_file(marker.path) or marker.id in self.listing().readable

    def read(self, marker: Marker) -> Version | None:
        """The version that a marker of a listing stands for, or None if it has been pruned since."""
        try:
            return Version.of(marker)
        except NotFoundError:
            if marker in self.listing().markers and marker.role != GRACE:
                raise DataLossError(f"{marker.directory}/{manifest.NAME} is missing") from None
            return None

    def version_ids(self) -> list[str]:
        """In the order in which they were first committed."""
        return self.listing().version_ids

    def versions(self) -> list[Version]:
        """In the order in which they were first committed."""
        return [version for marker in self.listing().kept.values() if (version := self.read(marker))]

    def tags(self) -> dict[str, str]:
        """The id that each tag names."""
        return {name: marker.id for name, marker in sorted(self.listing().tags.items())}

    def _listing(self, prefix: str) -> Listing:
        listing = Listing.with_current(self.folder, prefix)
        if listing.current:
            self._require_kind(listing.current.kind)
        return listing

    def find(self, listing: Listing, version_id: str | None) -> Marker:
        """The marker of the version with that id or tag, or of the current one."""
        if listing.current is None:
            self._require_fit(listing)
            if fs.stat(self.path) is None:
                raise NotFoundError(f"{self.path} does not exist")
            unfinished = ": a write has begun there, but none has finished" if listing.having(WRITING) else ""
            raise NotFoundError(f"{self.path} holds no committed {self.kind}{unfinished}")
        if version_id is None:
            recovery.require_markers(listing)
            return listing.current
        tag = listing.tags.get(version_id)
        if marker := listing.kept.get(tag.id if tag else version_id):
            return marker
        ids = listing.version_ids
        known = ", ".join(ids[-_IDS_SHOWN:]) + (f" and {len(ids) - _IDS_SHOWN} older" if len(ids) > _IDS_SHOWN else "")
        known += f", with the tags {', '.join(sorted(listing.tags))}" if listing.tags else ""
        raise NotFoundError(
            f"{self.path} has no version {version_id!r}; it has {known}. Old versions are pruned unless they are tagged"
        )

    def _require_fit(self, listing: Listing) -> None:
        """Refuses a path that holds something else."""
        if listing.current:
            self._require_kind(listing.current.kind)
            recovery.require_markers(listing)
        elif fs.is_file(self.path):
            raise InputError(f"{self.path} is a file, not a directory")
        else:
            recovery.require_markers(listing if fs.is_local(self.folder) else Listing.of(self.folder))
            self._require_kind(self._unversioned_kind(self.path) if self._unversioned_kind else None)

    def _require_kind(self, kind: str | None) -> None:
        if kind and kind != self.kind:
            self._check_kind(self.path, kind, self.kind)
