import json
import subprocess
import sys

import pytest

from tellmore.corpus import check_alt_text

CAPTIONED = "<figure><img src=a.png {}><figcaption id=c>Figure 2: The harbour of Bergen, 1920.</figcaption></figure>"
CASES = {
    "missing": [
        "<img src=a.png>",
        '<img src=a.png alt=" &nbsp;">',
        '<img src=a.png title="A boat" data-alt="A boat">',
        '<img src=a.png aria-label=" " aria-labelledby=absent>',
        "<input type=IMAGE src=a.png>",
        "<svg role=img></svg>",
        "<svg><circle role=graphics-symbol /></svg>",
        "<img src=a.png role=none tabindex=0>",
        '<a href=/><i class="fa fa-home"></i></a>',
        "<button class=close></button>",
        "<object data=a.png></object>",
        "<img src=a.png width=1 height=100%><img src=a.png width=1 height=1>",
        '<p style="visibility: hidden"><img src=a.png style="visibility: visible">',
        "<p hidden=until-found><img src=a.png>",
    ],
    "file_name": [
        '<img src=a.png alt="other.JPG">',
        '<img src=a.png alt="IMG_2041">',
        '<img src=a.png alt="Screenshot 2024-01-05 at 10.22.31">',
        '<img src=a.png alt="Screenshot from 2023-01-02 10-11-12">',
        '<img src=a.png alt="shutterstock_123456">',
        '<img src=two-hikers-on-a-bridge.jpg alt="two-hikers-on-a-bridge">',
        '<img src="x/old%20harbour-300x200.jpg?v=2" alt="old_harbour">',
    ],
    "filler": [
        *(f'<img src=a.png alt="{alt}">' for alt in ("Image", "alt text", "photo 3", "image1", "-", "See caption.")),
        '<img src=a.png alt="See accompanying text.">',
        '<img src=a.png alt="enter image description here">',
        '<img src=a.png alt="A boat" aria-label="image">',
    ],
    "repeats_caption": [
        CAPTIONED.format('alt="the harbour of Bergen 1920"'),
        CAPTIONED.format('alt="Photo of the harbor of Bergen, 1920"'),
        '<figure><img alt="The old mill in winter"><figcaption>The old mill in winter <i>Photo: the town archive, 1920',
    ],
    "empty_link": [
        '<a href=/> <img src=a.png alt=""> </a>',
        '<a href=/><picture><img src=a.png alt=""></picture><img src=b.png alt=""></a>',
        "<button><img src=a.png role=presentation></button>",
        '<input type=image src=a.png alt="">',
    ],
    "conflict": ['<img src=a.png alt="" aria-label="A boat">', '<svg role=none aria-label="A boat"></svg>'],
    None: [
        '<p hidden><img src=a.png></p><p style="color: red; DISPLAY : none"><a href=/><img src=a.png></a>',
        '<img src=https://example.org/p.gif width=1 height=1><img src=p.gif style="width: 0px; height: 0">',
        '<a href=/ title=Home><img src=a.png alt=""></a><input type=image src=a.png title=Search>',
        '<a href=/><i class="fa fa-home"></i> Home</a><a href=/><my-title></my-title></a><a href="#top"></a>',
        "<a href=a.png download><img src=a.png alt=a.png></a><img src=/users/ada alt=ada>",
        '<img src=a.png alt="">',
        "<img src=a.png alt>",
        "<img src=a.png role=presentation alt=image>",
        "<div aria-hidden=true><img src=a.png></div>",
        '<img src=a.png aria-label="A boat">',
        CAPTIONED.format("aria-labelledby=c"),
        CAPTIONED.format('alt="Sailing boats along a wooden quay in Bergen"'),
        '<a href=/><img src=a.png alt=""><span class=sr-only>Home</span></a>',
        '<a href=/ aria-label=Home><img src=a.png alt=""></a>',
        '<a href=/><img src=a.png alt=""><img src=b.png alt=Home></a>',
        '<a name=top><img src=a.png alt=""></a>',
        '<div role=img aria-label="Three stars"><img src=a.png><img src=a.png></div>',
        "<svg role=img><title>A boat</title></svg><svg></svg><video poster=a.png></video>",
        '<img src=a.png alt="{{ image }}"><img src=a.png :alt=text>',
        "<img {{ attributes }}><img {...props}>",
        '<button><img src=a.png alt=Add></button><button><img src=a.png alt="Insert image"></button>',
        '<img src=two-hikers-on-a-bridge.jpg alt="Two hikers on a bridge">',
        '<img src=github.svg alt=GitHub><img src=acme-logo.png alt="Acme logo">',
        '<img src=a.png alt="An image of a dog"><img src=a.png alt="猫"><img src=a.png alt="🎉">',
        '<img src=a.png alt="A folder that holds one file, named logo.png">',
    ],
}


@pytest.mark.parametrize(("problem", "markup"), [(key, markup) for key, cases in CASES.items() for markup in cases])
def test_problems(site, problem, markup):
    found = check_alt_text(site({"page.html": markup})).findings
    assert [finding.problem for finding in found] == [problem] * bool(problem)


def test_empty_brackets_in_markdown_do_not_mean_decorative(site):
    found = check_alt_text(site({"a.md": '![](a.png)\n\n<img src=a.png alt="">'})).findings
    assert [(finding.image.line, finding.problem) for finding in found] == [(1, "missing")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('![](a){: .x role="presentation" } ![](a){ aria-label="A boat" } ![](a){alt=""}', []),
        (
            '![](a){#fig-a fig-alt="A boat"} ![Bergen](a){fig-alt=Bergen} ![](a){{ x }}',
            [(1, "repeats_caption"), (1, "missing")],
        ),
        ("![The old mill](a){ width=300 }\n*The old mill*", [(1, "repeats_caption")]),
        ('<figure markdown="span">\n    ![A mill](a)\n    <figcaption>A mill</figcaption>', [(2, "repeats_caption")]),
        ('<div markdown="0">\n![](a)\n</div>\n\n<!-- <p markdown>\n![](a) -->', []),
        ('=== "Tab"\n\n    ![](a)', [(3, "missing")]),
        ("Write\n{% highlight html %}\n\n<img src=a>\n{% endhighlight %}\n![](a)", [(6, "missing")]),
        ("{{< highlight html >}}\n<img src=a>\n{{< /highlight >}}\n{/* ![](a) */}\n{/* x */} ![](a)", [(5, "missing")]),
        ("```\n{% comment %}\n```\n![](a)\n```\n{% endcomment %}\n```", [(4, "missing")]),
    ],
)
def test_markdown_as_site_generators_have_it(site, text, expected):
    found = check_alt_text(site({"a.md": text})).findings
    assert [(finding.image.line, finding.problem) for finding in found] == expected


def test_a_markdown_image_with_a_bare_space_in_its_address_costs_a_warning(cli, site):
    fine = '`![](a b)` \\![](a b) ![Dog](<a b>) ![Dog](a "b c") ![Dog]({{ x }}/a) [A](a b)\n\n    ![](a b)\n\n'
    done = cli("alt-text", site({"a.md": fine + "> Here\n> ![](cut out.png) [![A](Shot (1).png)](b)"}), "--check")
    assert [line.partition("a.md:")[2].partition(" has a space")[0] for line in done.stderr.splitlines()] == [
        "6: 'cut out.png'",
        "6: 'Shot (1).png'",
    ]
    assert (done.returncode, done.stdout) == (0, "0 findings in 3 images on 1 page\n")


def test_check_gives_file_and_line_and_its_status(cli, site):
    folder = site({"good.md": "![A dog](a.png)", "bad.html": '\n<img src="a\x1b[2J.png">\n<img src=b.png alt="">'})
    assert cli("alt-text", folder / "good.md", "--check").returncode == 0
    done = cli("alt-text", folder, "--check")
    assert done.returncode == 1
    assert done.stdout.splitlines() == [
        f"{folder / 'bad.html'}:2:1: alt text is missing (a\\x1b[2J.png)",
        "1 finding in 3 images on 2 pages; 1 decorative image left alone",
    ]
    asked = json.loads(cli("alt-text", folder, "--check", "--json", "--decorative").stdout)
    assert [(row["line"], row["problem"]) for row in asked["findings"]] == [(2, "missing"), (3, "decorative")]


def test_a_page_that_cannot_be_checked_does_not_pass(cli, site):
    done = cli("alt-text", site({"a.html": b"\0\1", "b.html": "<img src=a>"}), "--check")
    assert done.returncode == 2
    assert "a.html: this is not a text file" in done.stderr
    assert "b.html:1:1" in done.stdout


def test_check_loads_no_model_library(site):
    folder = site({"a.html": "<img src=a>", "b.md": "![](a)"})
    command = [sys.executable, "-X", "importtime", "-m", "tellmore", "alt-text", folder, "--check"]
    done = subprocess.run(command, capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 1
    assert "markdown_it" in loaded
    assert not loaded & {"torch", "transformers", "numpy", "PIL", "httpx2"}
