"""BIF, XMLBIF and XDSL networks, against pyAgrum and against analytic results."""

import pyagrum as gum
import pytest

from edged.analysis.explain import what_if
from edged.config.load import parse_home
from edged.errors import InputError
from edged.interop.importing import import_file

BIF = """\
// Rain and a lawn
network "garden" { property "author = nobody; really" ; }
variable Rain { type discrete [ 2 ] { yes, no }; property position = (1, 2); }
variable Wet/Lawn { type discrete [ 3 ] { <5, 5-12, Very/Wet }; }
probability ( Rain ) { table 0.2, 0.8; }
probability ( Wet/Lawn | Rain ) {
  (no) 0.7, 0.2, 0.1; /* rows may come in any order */
  (yes) 0.1, 0.3, 0.6;
}
"""
ROWS = BIF[BIF.index("(no)") : BIF.rindex("}")]
XDSL = """\
<?xml version="1.0" encoding="ISO-8859-1"?>
<smile version="1.0" id="n"><nodes>
<cpt id="Föhn"><state id="no"/><state id="yes"/><probabilities>0.9 0.1</probabilities></cpt>
<cpt id="B"><state id="yes"/><state id="no"/><probabilities>0.5 0.5</probabilities></cpt>
<noisymax id="Or"><state id="on"/><state id="off"/><parents>Föhn B</parents>
  <strengths>1 0 0 1</strengths>
  <parameters>0.8 0.2 0 1 0.4 0.6 0 1 0.01 0.99</parameters></noisymax>
<deterministic id="Not"><state id="on"/><state id="off"/><parents>Or</parents>
  <resultingstates>off on</resultingstates></deterministic>
<utility id="Cost"><parents>Or</parents><utilities>1 0</utilities></utility>
</nodes></smile>
"""


def import_home(path, content=None):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return parse_home(import_file(path).to_yaml())


@pytest.mark.parametrize("suffix", ["bif", "bifxml", "xdsl"])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_random_networks_agree_with_pyagrum(tmp_path, suffix, seed):
    gum.initRandom(seed)
    network = gum.randomBN(n=12, ratio_arc=1.6, domain_size=4)
    gum.saveBN(network, str(path := tmp_path / f"random.{suffix}"))
    first, *others = sorted(network.names())
    evidence = {first: network.variable(first).label(0)}
    inference = gum.LazyPropagation(network)
    inference.setEvidence(evidence)
    causes = what_if(import_home(path), evidence).causes
    for name in others:
        expected = inference.posterior(name).tolist()
        assert list(causes[name].values()) == pytest.approx(expected, abs=1e-5)  # file precision


@pytest.mark.parametrize(
    "text",
    [
        BIF,
        "\ufeff" + BIF.replace("\n", "\r\n"),
        BIF.replace("\n", "\r"),
        BIF.replace(ROWS, "table 0.1 0.7 0.3 0.2 0.6 0.1;").replace("|", ""),
        BIF.replace("(no)", "default"),
    ],
    ids=["rows", "from Windows", "bare CR", "one table", "a default row"],
)
def test_the_ways_to_write_a_bif_table_agree(tmp_path, text):
    causes = what_if(import_home(tmp_path / "garden.txt", text), {"wet_lawn": "Very/Wet"}).causes
    assert causes["Rain"] == pytest.approx({"yes": 0.6, "no": 0.4})


def test_in_genies_tables_the_last_parent_changes_fastest(tmp_path):
    table = '<cpt id="Or"><state id="on"/><state id="off"/><parents>Föhn B</parents>'
    table += "<probabilities>0.1 0.9 0.2 0.8 0.3 0.7 0.4 0.6</probabilities></cpt>"
    text = XDSL[: XDSL.index("<noisymax")] + table + XDSL[XDSL.index("<deterministic") :]
    home = import_home(tmp_path / "n.xdsl", text.encode("latin-1"))
    assert what_if(home, {"Föhn": "no", "B": "no"}).causes["Or"]["on"] == pytest.approx(0.2)


def test_genies_noisy_max_and_deterministic_nodes(tmp_path):
    home = import_home(path := tmp_path / "n.xdsl", XDSL.encode("latin-1"))
    assert what_if(home, {}).causes["Not"]["on"] == pytest.approx(0.99 * 0.92 * 0.8)
    assert what_if(home, {"Föhn": "yes", "B": "no"}).causes["Or"]["off"] == pytest.approx(0.198)
    assert "'Cost' is omitted" in import_file(path).notes[0]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.bif", BIF[:-20], "truncated"),
        ("a.bif", BIF.replace("0.7", "0.9"), r"the row for \(no\) sums to 1.2"),
        ("a.bif", BIF.replace("0.7", "0,7"), "expected 3 probabilities, got 4"),
        ("a.bif", BIF.replace("(no)", "(yes)"), "is duplicated"),
        ("a.bif", BIF.replace("| Rain", "| rain"), "did you mean 'Rain'"),
        ("a.bif", "", "declares no variable"),
        ("a.xdsl", XDSL[:-20], "not well-formed"),
        ("a.xdsl", XDSL.replace("utility", "decision"), "<decision> nodes are not supported"),
        ("a.xml", "<html/>", "expected <BIF>"),
        ("a.net", "net {}", "unsupported format .net"),
    ],
    ids=range(10),
)
def test_an_invalid_file_is_rejected_with_the_cause(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        import_home(tmp_path / name, text)


def test_a_default_row_cannot_expand_without_limit(tmp_path):
    names = [f"v{n}" for n in range(40)]
    text = "".join(f"variable {name} {{ type discrete [2] {{a, b}}; }}\n" for name in names)
    text += f"probability (v0 | {', '.join(names[1:])}) {{ default 0.5 0.5; }}"
    with pytest.raises(InputError, match="exceed the limit"):
        import_home(tmp_path / "wide.bif", text)


def test_a_network_block_may_enclose_the_variables(tmp_path):
    nested = BIF.replace('really" ; }', 'really" ;') + "}"
    assert nested.count("}") == BIF.count("}")
    assert import_home(tmp_path / "a.bif", nested) == import_home(tmp_path / "b.bif", BIF)
    with pytest.raises(InputError, match="truncated"):
        import_home(tmp_path / "a.bif", nested[:-1])


@pytest.mark.parametrize(
    "text",
    [
        '<smile><nodes><cpt id="A"><state id="yes"/><state id="no"/>'
        '<probabilities>0.1 0.9</probabilities></cpt><maux id="Cost"/></nodes></smile>',
        "<BIF><VARIABLE><NAME>A</NAME><OUTCOME>yes</OUTCOME><OUTCOME>no</OUTCOME></VARIABLE>"
        '<VARIABLE TYPE="utility"><NAME>Cost</NAME></VARIABLE>'
        "<DEFINITION><FOR>A</FOR><TABLE>0.1 0.9</TABLE></DEFINITION>"
        "<DEFINITION><FOR>Cost</FOR><GIVEN>A</GIVEN><TABLE>-5 0</TABLE></DEFINITION></BIF>",
    ],
    ids=["xdsl", "xmlbif"],
)
def test_a_utility_node_is_omitted_with_a_note(tmp_path, text):
    assert list(import_home(tmp_path / "a.xml", text).causes) == ["A"]
    assert "'Cost' is omitted" in import_file(tmp_path / "a.xml").notes[0]
