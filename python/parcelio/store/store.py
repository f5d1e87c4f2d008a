"""A directory of versions, and the ways to change it."""

import datetime
from collections.abc import Collection, Iterable

from parcelio import fs
from parcelio.errors import DataLossError, FailedPreconditionError, NotFoundError
from parcelio.store import claims, markers, pruning, recovery, tags
from parcelio.store.attempt import Attempt
from parcelio.store.catalog import Catalog
from parcelio.store.claims import Outcome
from parcelio.store.cleanup import deferring_failure
from parcelio.store.markers import ABANDONED_AFTER, COMMIT, DELETED, GRACE, HOLD, RETIRED, TAG, WRITING, Listing, Marker
from parcelio.store.retention import check_keep, tidy
from parcelio.store.version import Verify, Version


class Store(Catalog):
    """The versions of one thing. Any number of processes may read, write and prune it at once."""

    def begin(self, *, conditional: bool = False, base: Version | None = None) -> Attempt:
        """Starts a write, in a fresh directory that readers ignore until it is committed.

        With `conditional`, it refuses now, and not after hours of writing, if the commit cannot depend on its base.
        A caller that has just read the current version passes it as `base`, and spares the commit reading it again.
        """
        if base is None:
            self._require_fit(Listing.of(self.folder, "c"))
        fs.make_synced_directory(self.folder)
        marker = Marker(self.folder, WRITING, markers.nonce(), self.kind, markers.new_id())
        if not conditional:
            fs.create(marker.path)
        elif not fs.create_exclusive(marker.path, b"") or fs.create_exclusive(marker.path, b"again"):
            fs.remove(marker.path)
            raise fs.NotExclusiveError.at(self.path, "its server ignores the condition of a put")
        fs.make_directory(marker.directory)
        return Attempt(self, marker, base)

    def tag(self, name: str, version_id: str | None = None, *, move: bool = False) -> str:
        """Names a version, by default the current one, which is then never pruned. Returns its id.

        A name that another version has is refused, unless `move` is set.
        """
        tags.check_name(name)
        while True:
            version = self.find(self.settled_listing(), version_id)
            if tags.add(version, name, move=move):
                return version.id

    def untag(self, name: str) -> str:
        """Removes a tag, and returns the id that it named. The next write or prune may remove that version."""
        listing = self.listing()
        if name not in listing.tags:
            self.find(listing, None)
            raise NotFoundError(f"{self.path} has no tag {name!r}; it has {', '.join(sorted(listing.tags)) or 'none'}")
        pruning.release(listing, tags.markers_of(listing, name))
        fs.sync(self.folder)
        return listing.tags[name].id

    def mark_deleted(self, version_id: str, note: bytes) -> None:
        """Records, before a deletion commits, that a version holds rows that it deletes. `note` says which."""
        fs.create(Marker(self.folder, DELETED, markers.nonce(), self.kind, version_id).path, note)
        fs.sync(self.folder)

    def deletion_notes(self, version_id: str) -> list[bytes]:
        return [fs.read(mark.path) for mark in self.listing().having(DELETED, version_id=version_id)]

    def rollback(
        self, version_id: str | None = None, *, undelete: bool = False, verify: Verify = Version.verify
    ) -> Version:
        """Makes a kept version current again, after checking it: by default, the one that the current one replaced.

        One that holds deleted rows is refused without `undelete`, each time: a rollback can put a deletion back too.
        """
        version = self.open(self.previous_id() if version_id is None else version_id)
        self._require_consent(self.listing(), version.id, undelete)
        try:
            problems = verify(version)
        except NotFoundError as error:
            problems = [str(error)]
        if problems and version.id in self.version_ids():
            raise DataLossError(f"cannot roll back to version {version.id}: {'; '.join(problems)}")
        for _ in claims.rounds():
            listing = self.settled_listing()
            self._require_consent(listing, version.id, undelete)
            commit = Marker(self.folder, COMMIT, f"{listing.next_sequence:06}", version.kind, version.id)
            outcome = claims.add(commit, COMMIT, conditional=False)
            if outcome is Outcome.GONE:
                raise NotFoundError(f"version {version.id} of {self.path} has just been pruned")
            if outcome is Outcome.WON:
                break
        with deferring_failure(self.path):
            claims.clear(Listing.of(self.folder), Listing.of(self.folder))
        return version

    def restore_markers(self, version_id: str, *, undelete: bool = False, verify: Verify = Version.verify) -> None:
        """If the store has lost markers and has that version, marks all again, with that one as the current."""
        listing = self.settled_listing()
        if (lost := recovery.lost_versions(listing)) and version_id in (*lost, *listing.kept):
            self._require_consent(listing, version_id, undelete)
            version = Version.read(f"{self.folder}/{version_id}")
            if problems := verify(version):
                raise DataLossError(f"cannot roll back to version {version.id}: {'; '.join(problems)}")
            recovery.restore(listing, lost, version)

    def previous_id(self) -> str:
        """The version that was current when the current one was first committed."""
        listing = self.listing()
        current = self.find(listing, None)
        first = [marker.id for marker in listing.commits].index(current.id)
        if not first:
            raise NotFoundError(f"{self.path} has no version older than the current one, {current.id}")
        previous = listing.commits[first - 1]
        if int(previous.number) < int(listing.commits[first].number) - 1:
            raise NotFoundError(
                f"the version that {current.id} replaced in {self.path} has been pruned or purged. To go further back, "
                f"name a version or a tag; the nearest is {previous.id}"
            )
        return previous.id

    def prune(
        self,
        keep: int | None,
        *,
        abandoned_after: datetime.timedelta = ABANDONED_AFTER,
        as_of: Listing | None = None,
        verify: Verify = Version.verify,
    ) -> list[str]:
        """Keeps the `keep` versions that were current most lately, the tagged, and writes in progress.

        Returns the ids that it removed. It removes no version while `verify` finds the current one damaged.
        A write whose process cannot be seen from here counts as in progress until it is idle for `abandoned_after`,
        which also caps the store's grace. Commits after the listing `as_of` are neither counted nor removed.
        """
        check_keep(keep)
        settled = self.settled_listing()
        recovery.require_markers(settled)
        listing = as_of or settled
        old = pruning.surplus(listing, keep, self.pinned_kind)
        known = [self.require_sound(verify)] if old or (settled.current and settled.unmarked) else []
        gone = pruning.prune(listing, old, abandoned_after, grace=self.grace, thorough=True, known=known)
        with deferring_failure(self.path):  # it takes a permission of its own
            fs.abort_uploads(self.path, abandoned_after)
        return sorted({*gone, *(set(old) - self.listing().kept.keys())})

    def tidy(
        self,
        keep: int | None,
        *,
        as_of: Listing | None = None,
        known: Collection[Version] = (),
        verify: Verify = Version.verify,
    ) -> None:
        """Prunes after a commit that was told to keep every version. A failure is only logged."""
        tidy(self, keep, as_of=as_of, known=known, verify=verify)

    def require_sound(self, verify: Verify) -> Version:
        """The current version, checked. Older ones may be removed only after this."""
        version, _lease = self.open_leased()
        problems = verify(version)
        if problems and version.id in self.version_ids():
            raise DataLossError(f"the current version is damaged, so the older ones are kept: {'; '.join(problems)}")
        return version

    def require_no_writes(self) -> None:
        """Refuses, before a purge, while there are files that are in no version and that it could not remove."""
        listing = self.settled_listing()
        for marker in listing.having(WRITING, HOLD):
            is_unfinished = marker.id not in listing.kept and bool(fs.list_files(marker.directory))
            if (marker.role == HOLD or is_unfinished) and not markers.is_abandoned(marker, ABANDONED_AFTER):
                raise FailedPreconditionError(
                    f"cannot purge {self.path}: {marker.directory} belongs to a write that has not finished, and could "
                    f"not be searched. {self._way_past_a_writer}"
                )

    def purge(self, version_ids: Iterable[str]) -> dict[str, str]:
        """Removes older versions now, whether tagged, read or pruned, with every file that no other version uses.

        Returns the tags that this ends, each with the id that it named.
        """
        doomed = set(version_ids)
        listing = self.settled_listing()
        if self.find(listing, None).id in doomed:
            raise FailedPreconditionError(f"the current version of {self.path} cannot be purged")
        current = self.require_sound(Version.verify)
        pruning.release(listing, [marker for marker in listing.having(TAG, COMMIT, GRACE) if marker.id in doomed])
        pruning.prune(self.listing(), (), ABANDONED_AFTER, grace=self.grace, thorough=True, known=[current])
        fs.sync(self.folder)
        for marker in self.listing().markers:
            if marker.id in doomed and marker.role not in (DELETED, RETIRED):
                raise FailedPreconditionError(
                    f"version {marker.id} of {self.path} could not be purged, because {marker.path} keeps it. "
                    f"{self._way_past_a_writer}"
                )
        return {name: tag.id for name, tag in sorted(listing.tags.items()) if tag.id in doomed}

    @property
    def _way_past_a_writer(self) -> str:
        return f"Try again; if its writer is dead, first run: tfparcel prune {self.path} --abandoned-after 0"

    def _require_consent(self, listing: Listing, version_id: str, undelete: bool) -> None:
        marks = listing.having(DELETED, version_id=version_id)
        if marks and not undelete and not (listing.current and listing.current.id == version_id):
            raise FailedPreconditionError(
                f"version {version_id} of {self.path} may hold rows that have been deleted since. To bring them back, "
                "pass --undelete"
            )
