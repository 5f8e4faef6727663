import re

import pytest

from tests.pdfs import needs_pango, pages, text_of
from tests.product.guides import follow


@needs_pango
def test_the_guides_commands_give_a_signed_monthly_pdf_that_tells_what_was_planted(tmp_path):
    pdf = (follow("footbridge", tmp_path) / "may-signed.pdf").read_bytes()
    said, first_page = text_of(pdf), " ".join(pages(pdf)[0].extract_text().split())
    for words in ("May 2026", "Example Consulting", "The duty engineer", "force in stay-2 went below the alarm limit"):
        assert words in first_page
    assert "find out why. The structure's natural frequencies" in first_page
    assert "No change" not in first_page and len(pages(pdf)[0].images) == 1
    # The truth is in docs/footbridge/simulate_logger.py.
    for stay, last_kn, result in (("stay-1", 1293, "No alert"), ("stay-2", 1353, "Limit exceeded")):
        [found] = re.findall(rf"{stay} \S+ kN (\S+) kN \S+ \S+ kN \S+ kN {result}", said)
        assert float(found.replace(",", "")) == pytest.approx(last_kn, rel=0.02)
    assert "Exceeded From 17 May 2026, 12:0" in said
    assert "pier gauge 93.5% At least every hour 2 days, from 11 May 2026, 00:00" in said
