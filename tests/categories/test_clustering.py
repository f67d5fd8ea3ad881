import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score, pairwise_distances, silhouette_score
from swatches import COLOURS, swatch

import whatwhere as ww
from whatwhere.categories import clustering


def kinds(groups):
    return sorted(sorted({label.split()[0] for label in group}) for group in groups)


def swatches(count):
    return {f"{colour} {seed}": swatch(seed, colour) for colour in COLOURS for seed in range(count)}


def blobs(centres, sizes):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    points = centres[truth] + np.random.default_rng(0).normal(size=(len(truth), centres.shape[1]))
    distances = cdist(points, points).astype(np.float32)
    return distances / distances.mean(), truth


@pytest.mark.parametrize("sizes", [[3, 3, 3], [60, 60], [50, 20, 8, 8], [8] * 15])
def test_the_number_of_groups_is_found(sizes):
    distances, truth = blobs(np.eye(len(sizes), 20) * 12, sizes)
    assert adjusted_rand_score(truth, clustering.spectral_partition(distances, None)) == 1


def test_fewer_groups_join_the_nearer_ones():
    distances, truth = blobs(np.array([[0, 0], [200, 0], [0, 30], [200, 30]]), [12] * 4)
    assert adjusted_rand_score(truth % 2, clustering.spectral_partition(distances, 2)) == 1


def test_the_default_tells_colours_and_textures_apart_on_any_threads():
    pictures = swatches(3) | {f"striped {seed}": swatch(seed, striped=True) for seed in range(3)}
    answers = []
    for threads in (1, 2):
        ww.set_threads(threads)
        answers.append(ww.cluster(pictures, groups=4))
    ww.set_threads(None)
    assert answers[0] == answers[1] and kinds(answers[0]) == [["blue"], ["green"], ["red"], ["striped"]]


def test_pictures_beyond_the_sample_join_their_neighbours(monkeypatch):
    monkeypatch.setattr(clustering, "_SAMPLE", 30)
    monkeypatch.setattr(clustering, "_BATCH", 7)
    told = []
    groups = ww.cluster(swatches(20), "colour_histogram", progress=lambda *step: told.append(step))
    assert kinds(groups) == [["blue"], ["green"], ["red"]] and list(map(len, groups)) == [20] * 3
    assert told == [(done, 62) for done in range(1, 63)]  # one picture tried, all described, the grouping


def test_large_groups_and_typical_pictures_come_first():
    pictures = {str(tone): np.full((8, 8), tone, np.uint8) for tone in (0, 10, 14, 15, 30, 240, 250)}
    first, second = ww.cluster(pictures, "pixels", 2)
    assert (first[0], first[-1], sorted(second)) == ("14", "30", ["240", "250"])


@pytest.mark.parametrize(("count", "asked", "made"), [(1, None, 1), (8, None, 1), (8, 3, 3), (4, 4, 4)])
def test_copies_make_one_group_unless_more_are_asked_for(count, asked, made):
    groups = ww.cluster([swatch(0)] * count, "colour_histogram", asked)
    assert len(groups) == made and sum(map(len, groups)) == count


@pytest.mark.parametrize("groups", [0, 4, 2.5])
def test_an_impossible_number_of_groups_is_refused(groups):
    with pytest.raises(ww.ArgumentError, match="groups"):
        ww.cluster(swatches(1), "pixels", groups)


def test_the_silhouette_is_scikit_learns():
    partition = np.repeat([0, 1, 2], [1, 5, 9])
    points = np.random.default_rng(0).normal(partition[:, None], 1, (15, 2))
    ours = clustering.silhouette(pairwise_distances(points).astype(np.float32), partition)
    assert ours == pytest.approx(silhouette_score(points, partition), abs=1e-5)
