"""actstore advise."""
import json
import re
import time

import pytest
from harness import record
from serving import Server

BOUNDS = [60, 300, 900, 1800, 3600, 7200, 14400, 28800, 43200, 86400, 259200,
          604800, "+Inf"]
# Lists by the TTL that they needed.
TYPICAL = {300: 7000, 3600: 1000, 7200: 1300, 86400: 150, "+Inf": 550}


def metrics(reach=TYPICAL, uptime=7200, records=0, stale=0):
    buckets, total = {}, 0
    for bound in BOUNDS:
        total += reach.get(bound, 0)
        buckets[str(bound)] = total
    return {"uptime_seconds": uptime, "view_ttl_seconds": 3600,
            "records_total": records, "record_bytes_total": records * 2000,
            "answers_total": {"view": {"view_complete": total - stale},
                              "primary": {"stale_watermark": stale}},
            "reach_seconds": {"buckets": buckets}}


def as_text(report):
    lines = [f"{name} {value}" for name, value in report.items()
             if not isinstance(value, dict)]
    lines += [f'answers_total{{source="{source}",reason="{reason}"}} {count}'
              for source, reasons in report["answers_total"].items()
              for reason, count in reasons.items()]
    lines += [f'reach_seconds_bucket{{le="{bound}"}} {count}'
              for bound, count in report["reach_seconds"]["buckets"].items()]
    return "".join(f"actstore_{line}\n" for line in lines)


def advise(actstore, text, *arguments, status=0):
    run = actstore("advise", *arguments, input=text.encode(), status=status)
    return run.stderr if status else run.stdout


def row(output, ttl):
    return re.search(rf"^ +{ttl} .*", output, re.M)[0].split()[1:]


@pytest.mark.parametrize("form", [json.dumps, as_text])
def test_the_table_and_the_rule(actstore, form):
    output = advise(actstore, form(metrics(records=144000, stale=2500)))
    assert row(output, "1h") == ["80.0%", "144.0", "MB", "now"]
    assert row(output, "2h") == ["93.0%", "288.0", "MB", "recommended"]
    assert row(output, "7d") == ["94.5%", "24.2", "GB"]
    assert "25% of answers could not use the view" in output
    assert output.endswith("actstore init -X view.ttl=2h\n")
    assert not (actstore.folder / "store.db").exists()


def test_processes_add_up_in_any_form(actstore):
    reader, writer = metrics(), metrics({}, uptime=100, records=1000)
    (actstore.folder / "reader.json").write_text(json.dumps(reader, indent=2))
    piped = ("\ufeff# HELP\nup 1\n" + as_text(writer) * 2 + json.dumps(writer)
             + as_text(metrics({604800: 10000}))).replace("\n", "\r\n")
    output = advise(actstore, piped, "reader.json", "-")
    assert "20000, from 5 processes" in output
    assert "30.00 records a second, of 2.0 kB" in output
    assert row(output, "1h")[0] == "40.0%"
    assert "view.ttl=7d" in output


def test_flags_stand_in_for_a_writer_and_set_a_budget(actstore):
    text = as_text(metrics())
    assert row(advise(actstore, text), "1h") == ["80.0%", "-", "now"]
    flags = "--rate", 100, "--size", 1000, "--max-gb"
    output = advise(actstore, text, *flags, 0.5)
    assert row(output, "1h") == ["80.0%", "360.0", "MB", "now", "recommended"]
    assert "has that already" in output and "init" not in output
    assert "No TTL" in advise(actstore, text, *flags, 0.01)
    assert "both" in advise(actstore, text, "--rate", 5, status=2)
    assert "above 0" in advise(actstore, text, "--size", "nan", status=2)


def test_a_very_short_ttl_is_never_recommended(actstore):
    assert "view.ttl=15m" in advise(actstore, as_text(metrics({60: 5000})))


@pytest.mark.parametrize("report", [metrics({}), metrics({300: 999}),
                                    metrics(uptime=3599)])
def test_too_little_data(actstore, report):
    output = advise(actstore, as_text(report))
    assert "Too little data" in output and "init" not in output


@pytest.mark.parametrize("text, complaint", [
    ("", ":1: there are no actstore metrics"),
    ("<html>\n", ":1: there are no actstore metrics"),
    ("\n{\"uptime_seconds\":", ":2: this is not valid JSON"),
    ("{}", "not the whole metrics"),
    ("a\0b", "not UTF-8"),
    ("#\nactstore_uptime_seconds -1\n", ":2: expected a metric's name"),
    (as_text(metrics()).rsplit("\n", 3)[0], "not the whole metrics"),
    (as_text(metrics({300: 5, 900: -1})), ":9: the buckets"),
    (as_text(metrics()) + as_text(metrics()).replace('"60"', '"90"'),
     "differ from those read before")], ids=range(9))
def test_bad_input(actstore, text, complaint):
    assert complaint in advise(actstore, text, status=1)


def test_it_reads_what_serve_reports(actstore):
    actstore.put([record(1)])
    with Server(actstore) as server:
        for age_s in (60, 60, 60, 3 * 3600):
            server.listed(f"since={int(time.time() - age_s) * 1000}&skip=1")
        output = advise(actstore, server.metrics())
    assert row(output, "1h") == ["75.0%", "-", "now"]
    assert row(output, "4h") == ["100.0%", "-"]
