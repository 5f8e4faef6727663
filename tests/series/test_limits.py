import pytest

from app.db.core import outbox
from app.services.delivery import _address
from tests.service.mast import refusal
from tests.service_fixtures import at

LEAN = {"series": "pier", "above": 5}


def periods(site):
    """Each limit alert's start and end in hours, and its worst value."""
    hours = {at(3600 * hour).replace("+00:00", "Z"): hour for hour in range(200)}
    return [
        (hours[each["time"]], hours.get(each["ended_at"]), each["details"]["value"]) for each in site.alerts("limit")
    ]


def test_a_limit_opens_with_the_reading_that_crosses_it_and_is_never_plain_green(either_service, site):
    own = site(either_service, timezone="Asia/Tokyo", limits={"lean": LEAN | {"level": "alarm"}})
    own.read("pier", [1, 1, 8.5])
    (alert,) = own.alerts("limit")
    assert (alert["subject"], alert["state"], alert["details"]["level"]) == ("lean", "open", "alarm")
    assert alert["message"].startswith("Alarm: pier went above its limit of 5 mrad, and reached 8.5 mrad at")
    assert alert["message"].endswith("JST.")
    assert (own.standing()["state"], own.standing()["open_limits"]) == ("alarm", ["lean"])
    for page in ("/", "/structures/viaduct", "/structures/viaduct/series", f"/structures/viaduct/alerts/{alert['id']}"):
        assert 'class="pill bad"' in own.client.get(page).text
    own.read("pier", [9, 1], 3)
    assert periods(own) == [(2, 4, 9)]


@pytest.mark.parametrize("at_a_time", [1, 3, 100])
def test_persistence_and_hysteresis_give_the_same_alerts_however_readings_are_batched(service, site, at_a_time):
    own = site(service, limits={"lean": LEAN | {"for_s": 7200, "hysteresis": 1}})
    values = [0, 9, 9, 0, 6, 7, 6, 4.5, 6, 4.5, 3, 0, 6, 6, 8]
    for first in range(0, len(values), at_a_time):
        own.read("pier", values[first : first + at_a_time], first)
    assert periods(own) == [(6, 10, 7), (14, None, 8)]


def test_a_series_that_hovers_at_its_limit_raises_one_alert_by_default(service, site):
    own = site(service, limits={"lean": LEAN})
    for hour in range(20):
        own.read("pier", [5 + 0.02 * (-1) ** (hour + 1)], hour) if hour > 3 else own.read(
            "pier", [4.9 + 0.04 * (hour % 2)], hour
        )
    assert periods(own) == [(5, None, 5.02)]


def test_a_late_exceedance_is_recorded_beside_an_open_one_and_resending_adds_nothing(service, site):
    own = site(service, limits={"band": LEAN | {"below": -5}})
    own.read("pier", [0, 0, 7], 10)
    for _ in range(2):
        own.read("pier", [0, -6, 0])
    assert periods(own) == [(12, None, 7), (1, 2, -6)]


def test_history_with_many_exceedances_shares_an_alert_among_the_earlier_ones(service, site):
    own = site(service, limits={"lean": LEAN})
    own.read("pier", [6, 0] * 50)
    assert [each["details"]["exceedances"] for each in own.alerts("limit")] == [41] + [1] * 9


def test_a_revision_applies_a_new_limit_at_once_and_ends_one_that_it_moves(service, site):
    own = site(service)
    own.read("pier", [1, 6])
    own.put(own.file | {"limits": {"lean": LEAN}})
    own.put(own.file | {"limits": {"lean": LEAN}, "description": "Leaves the limit alone."})
    own.put(own.file | {"limits": {"lean": LEAN | {"above": 5.5}}})
    own.put(own.file | {"limits": {"lean": LEAN | {"above": 7}}})
    assert [(each["details"]["above"], each["resolution"]) for each in own.alerts("limit")] == [
        (5, "accepted"),
        (5.5, "accepted"),
    ]


def test_a_limits_alert_goes_on_when_its_gauge_is_renamed(service, site):
    own = site(service, limits={"lean": LEAN})
    own.read("pier", [1, 7, 6])
    own.put(
        own.file | {"gauges": {"north": own.file["gauges"]["pier"]}, "limits": {"lean": LEAN | {"series": "north"}}}
    )
    assert periods(own) == [(1, None, 7)]
    assert own.alerts("limit")[0]["message"].startswith("Warning: north went above")
    own.read("north", [1], first_h=3)
    assert periods(own) == [(1, 3, 7)]


def test_voiding_the_readings_ends_their_alert_and_restoring_them_raises_it_again(service, site):
    own = site(service, limits={"lean": LEAN})
    own.read("pier", [1, 1, 6, 6])
    aside = own.post("/void", {"start": at(7200), "end": at(10**5), "reason": "knocked", "channels": ["pier"]}).json()
    assert [each["state"] for each in own.alerts("limit")] == ["cleared"]
    assert len(own.items("/series/pier")) == 2
    assert own.post(f"/aside/{aside['id']}/restore", {}).is_success
    service.work()
    assert [each["state"] for each in own.alerts("limit")] == ["cleared", "open"]


def test_recipients_choose_limits_by_level(service, site):
    notify = [{"to": "duty@example.org", "levels": ["alarm"]}, {"to": "office@example.org"}]
    service.configure(notify=notify, smtp_url="smtp://127.0.0.1")
    own = site(service, limits={"lean": LEAN, "fall": LEAN | {"above": 8, "level": "alarm"}})
    own.read("pier", [9])
    _address(service.database, service.settings)
    told = sorted((row.recipient[:4], row.payload["data"]["subject"]) for row in service.rows(outbox))
    assert told == [("duty", "fall"), ("offi", "fall"), ("offi", "lean")]


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        (
            {"limits": {"a": LEAN | {"series": "peir"}}},
            "limits.a.series: there is no series 'peir'; did you mean 'pier'?",
        ),
        ({"limits": {"a": LEAN | {"series": "added_mass_kg"}}}, "there is no series 'added_mass_kg'"),
        ({"limits": {"a": {"series": "pier"}}}, "give `above`, `below` or both"),
        ({"limits": {"a": LEAN | {"below": 6}}}, "`below` must be less than `above`"),
        ({"gauges": {"air": {"quantity": "tilt"}}}, "gauges.air: another series has this name"),
        ({"gauges": {"modes": {"quantity": "tilt"}}}, "both called 'modes'"),
        ({"watch": ["air"]}, "the weather and the modes cannot be listed"),
        ({"timezone": "Mars/Olympus"}, "there is no time zone 'Mars/Olympus'"),
    ],
)
def test_a_file_that_cannot_mean_anything_is_refused(service, site, fields, said):
    own = site(service)
    assert said in refusal(own.client.put(own.url, json=own.file | fields), 422)


def test_a_limit_and_the_value_past_it_are_written_alike(service, site):
    limits = {"slack": {"series": "stay", "below": 1.1e6}}
    own = site(service, gauges={"stay": {"quantity": "force", "unit": "N"}}, limits=limits)
    own.read("stay", [1_051_234.5])
    assert "its limit of 1,100,000 N, and reached 1,051,000 N" in own.alerts("limit")[0]["message"]
