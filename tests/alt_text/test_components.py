"""Templates, components and reStructuredText."""

import pytest

from tellmore.alt_text import check_alt_text
from tellmore.pages import find_pages, read_page
from tellmore.pages.patching import patch
from tellmore.pages.source import read_source

ALT = "A heron on a jetty"
# Each file without and with a name, which goes where NAME stands.
FILES = [
    ("a.jsx", "const é = () => <p>{a > b && <img onLoad={() => f(a > 1)} src={a}NAME />}</p>", f' alt="{ALT}"'),
    ("a.jsx", "export default () => <Card media={<Image src={a}NAME />} />", " alt={title}"),
    ("a.jsx", "const a = <img src={a} NAME />", "{...props}"),
    ("a.jsx", "const a = <img src={a} alt={NAME} />".replace("{NAME}", "{undefinedNAME}"), " ?? text"),
    ("a.tsx", "const A = <T,>(p: P<T>) => <Link to='/'><img src={p.a as string} alt=\"\" />NAME</Link>", "{p.title}"),
    (
        "a.tsx",
        "const a = <button onClick={() => go()}NAME>{on ? <FaPlay /> : <StopIcon />}</button>",
        " aria-label={image}",
    ),
    ("a.js", "function A() {\n  return (\n    <a href='/'><svg><path d='' /></svg>{' '}NAME</a>\n  );\n}", "<Trans />"),
    ("a.vue", '<template><p v-if="a > 1"><img v-if="b > 1" :src="a"NAME></p></template>', ' :alt="title"'),
    ("a.vue", '<template><textarea /><NuxtImg src="a.png"NAME /></template>', f' alt="{ALT}"'),
    ("a.vue", '<template><router-link :to="a"><i class="home" />NAME</router-link></template>', "<slot />"),
    ("a.svelte", "{#if a}<img {src} on:load={() => a > 1}NAME>{/if}", " {alt}"),
    ("a.svelte", "<button on:click={() => a > 1}>{#if a}<svg></svg>{/if}NAME</button>", "{label}"),
    ("a.astro", "---\nconst a = '<img src=b>';\n---\n<Picture src={a} formats={['avif']}NAME />", f' alt="{ALT}"'),
    ("a.php", '<?php if ($a->b): ?><img src="<?= $a->url("x") ?>"NAME><?php endif ?>', ' alt="<?= $alt ?>"'),
    ("a.php", "<?php // <img src=b>\necho '<img src=\"' . $a->b . '\"NAME>';", " alt=\"' . $alt . '\""),
    ("a.php", '<?php echo "<img src=\\"a.png\\"NAME>"; ?>', f' alt=\\"{ALT}\\"'),
    ("a.erb", '<%# <img src=b> %><a href="<%= url(a: "b") %>"><svg></svg>NAME</a>', "<%= t :home %>"),
    ("a.njk", '{# <img src=b> #}<img src="{{ a | url("x") }}"NAME>', ' alt="{{ title }}"'),
    ("a.liquid", "{% comment %}<img src=b>{% endcomment %}{% if a %}<img src=aNAME>{% endif %}", f' alt="{ALT}"'),
    ("a.hbs", '{{!-- <img src=b> --}}<img src="{{url "a"}}"NAME>', ' alt="{{title}}"'),
    ("a.cshtml", '@* <img src=b> *@<img src="@Model.Url"NAME>', ' alt="@alt"'),
    ("a.js", "const A = () => {\n  return on ? <img src={a}NAME /> : null;\n}", " alt={b}"),
    ("a.js", "function A() { return (\n// why\n<motion.img src={a} altNAME />) }", "={b}"),
    ("a.tsx", "const a = <Image<B> src={a} width={0} height={0} sizes='9vw'NAME />", " alt={b}"),
    ("a.jsx", "const a = <Button className='a'NAME><Image className='b' /></Button>", " label='Save'"),
    ("a.jsx", "const a = <TooltipNAME><IconButton><CutIcon /></IconButton></Tooltip>", " title='Cut'"),
    ("a.vue", '<Textarea /><i aria-hidden="true" /><p v-show="a" hidden><img :src="a"NAME></p>', ' :alt="b"'),
    ("a.astro", "---\n---\n<img src={a}NAME>\n---\n", " alt={b}"),
    ("a.php", "<img @class(['a' => $b]) src=a.pngNAME>", ' alt="<?php\n echo $a->b; ?>"'),
    ("a.php", "<?php f('/<img [^>]+>/', 'a/*'); printf('<img src=\"%s\"NAME>', $a);", ' alt="%s"'),
    ("a.erb", '<a href="/"><% if a %><svg></svg><% end %>NAME</a>', "Home"),
    ("a.j2", "<style>@media (x){#nav{a:b}}</style><img src=aNAME>{# note #}", " alt=Heron"),
    ("a.html", "<p {% if a > 1 %} hidden {% endif %}><img src=a.pngNAME></p>", " alt=Heron"),
    ("a.html", "<p role=tabpanel hidden><img src=a.png></p>".replace("<p", "<pNAME"), " data-tellmore-ignore"),
    ("a.mdx", "<ThemedImage sources={{light: 'a'}}NAME />", ' alt="Heron"'),
    ("a.md", '<div>\n{{< figure src="a.png"NAME >}}\n</div>', ' alt="Heron"'),
    ("a.md", "```{eval-rst}\nText\n\n.. image:: a.png\nNAME\n```", "   :alt: Heron"),
    ("a.md", "```{raw} html\n<img src=aNAME>\n```", " alt=Heron"),
    ("a.md", "```{image} a.png\n:alt: ImageNAME\n```", "\n  of a heron"),
    ("a.rst", "Title\n=====\n\n.. image:: a.png\nNAME\n::\n\n   .. image:: b.png", f"   :alt: {ALT}\n"),
    ("a.rst", ".. figure:: a.png\n   :figname: x\nNAME\n   The harbour", f"   :alt: {ALT}\n"),
    ("a.rst", ".. tabs::\n\n   .. tab:: One\n\n      .. image:: a.png\nNAME", f"         :alt: {ALT}"),
    ("a.rst", ".. |image| image:: a.png\nNAME\nSee |image| and |image|.", f"   :alt: {ALT}\n"),
    (
        "a.rst",
        ".. code-block:: rst\n   :caption: x\n\n   .. image:: b\n\n.. raw:: html\n\n   <img src=aNAME>",
        " alt=Heron",
    ),
]


@pytest.mark.parametrize(("name", "content", "naming"), FILES)
def test_an_image_is_found_and_is_fine_once_it_is_named(name, content, naming, site):
    assert len(check_alt_text(site({name: content.replace("NAME", "") + "\n"})).findings) == 1
    assert not check_alt_text(site({name: content.replace("NAME", naming) + "\n"})).findings


@pytest.mark.parametrize(("name", "content", "naming"), [FILES[at] for at in (0, 1, 7, 8, 10, 12, 13, 17, 20)])
def test_an_alt_text_goes_in_as_text_and_nothing_else_changes(name, content, naming, site):
    (file,) = find_pages(site({name: (before := content.replace("NAME", ""))}), sources=True)
    page = read_page(file)
    patched = patch(file, read_source(file), page, {page.images[0]: 'a "b" {c} <?d'}).decode()
    assert patched.replace(' alt="a &quot;b&quot; &#123;c&#125; &lt;?d"', "") == before != patched


@pytest.mark.parametrize(
    "code", ["<?php echo TAG;", "{{ TAG|safe }}", "{% set a = TAG %}", "{@html TAG}", "@php TAG @endphp"]
)
def test_a_tag_in_a_string_of_code_is_never_patched(site, code):
    (file,) = find_pages(site({"a.php": code.replace("TAG", "'<img src=a.png>'")}), sources=True)
    assert read_page(file).images[0].slot is None


def test_a_directive_inside_an_unknown_one_keeps_its_line(site):
    text = "A\n\n.. only:: html\n\n   B\n\n   .. tab:: C\n      :sync: c\n\n      .. image:: a.png\n"
    assert [finding.image.line for finding in check_alt_text(site({"a.rst": text})).findings] == [10]


def test_scripts_count_only_by_their_jsx(site):
    files = {"a.js": "$('<p><img src=a></p>')", "b.jsx": "// <img src=a />\nconst b = '<img src=a>'"}
    report = check_alt_text(site(files))
    assert (report.pages, report.images) == (1, 0)


def test_an_image_in_jsx_that_cannot_be_parsed_does_not_pass(cli, site):
    assert cli("alt-text", site({"a.jsx": "const a = <p><img src={a}></p>;"}), "--check").returncode != 0
    assert cli("alt-text", site({"a.jsx": "const a = (<img src={a} ;"}), "--check").returncode != 0
