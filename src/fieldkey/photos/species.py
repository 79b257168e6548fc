"""The classes table that many records agree on."""

from collections import Counter, defaultdict


class SpeciesTally:
    """Records of one species may differ in its common name or family, so the commonest wins."""

    def __init__(self) -> None:
        self._votes: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))

    def add(self, species: str, *, common_name: str, genus: str, family: str, kingdom: str) -> None:
        cells = {"common_name": common_name, "genus": genus or species.split()[0], "family": family, "kingdom": kingdom}
        for column, cell in cells.items():
            if cell:
                self._votes[species][column][cell] += 1

    def classes(self) -> dict[str, dict[str, str]]:
        return {
            species: {"scientific_name": species} | {column: _commonest(votes) for column, votes in columns.items()}
            for species, columns in self._votes.items()
        }


def _commonest(votes: Counter[str]) -> str:
    return min(votes, key=lambda cell: (-votes[cell], cell))
