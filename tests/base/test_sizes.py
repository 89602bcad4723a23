import pytest

from sparkeks.base.sizes import GIB, Resources, quantity_mib, quantity_millicores, spark_size_bytes


def test_the_same_text_means_another_size_to_spark_and_to_kubernetes():
    assert spark_size_bytes("4096m") == 4 * GIB
    assert quantity_millicores("4096m") == 4096


@pytest.mark.parametrize(("text", "mib"), [("2Ti", 2 << 20), ("1.5Gi", 1536), ("1G", 954), ("1e9", 954), (1 << 20, 1)])
def test_quantities_round_up(text, mib):
    assert quantity_mib(text) == mib


@pytest.mark.parametrize(("text", "size"), [("4G", 4 * GIB), ("4gb", 4 * GIB), (1024, GIB), ("7b", 7)])
def test_spark_sizes(text, size):
    assert spark_size_bytes(text) == size


@pytest.mark.parametrize(
    ("parse", "text"),
    [(quantity_mib, "16g"), (quantity_mib, "-1"), (spark_size_bytes, "4Gi"), (spark_size_bytes, "1.5g")],
)
def test_the_other_language_is_refused(parse, text):
    with pytest.raises(ValueError, match="is not a"):
        parse(text)


def test_the_scarcest_resource_decides_how_many_pods_fit():
    node = Resources(7910, 29317, gpus=1, pods=58)
    assert node.holds(Resources(1000, 1024, pods=1)) == 7
    assert node.holds(Resources(1000, 1024, gpus=1, pods=1)) == 1
    assert (node - Resources(8000)).holds(Resources(1)) == 0
