#!/bin/sh
# In the booted container: end-to-end checks of the service, from installation to upgrade.
set -eu
PASSWORD=only-for-this-test
HOMES=/etc/edged/homes

print_step() { echo "== $*"; }

wait_until() {
    for _ in $(seq 900); do
        "$@" >/dev/null 2>&1 && return
        sleep 0.1
    done
    echo "Timed out after 900 attempts: $*"
    exit 1
}

assert_fails() {
    if "$@"; then
        echo "Expected a non-zero exit status: $*"
        exit 1
    fi
}

get_unit_property() { systemctl show edged --value --property "$1"; }
status_has() { edged status --json | grep -q "$1"; }
get_incident() { edged status --json | grep -o '"incident": *"[^"]*"' | head -n 1; }
has_alerted() { grep -q "$1" /tmp/alerts; }
publish_report() { mosquitto_pub -u zigbee2mqtt -P $PASSWORD -q 1 -t "zigbee2mqtt/$1" -m "$2"; }
has_restarted_since() { [ "$(get_unit_property MainPID)" != "$1" ] && edged status; }

print_step "A first install waits for a home"
scripts/install
assert_fails systemctl --quiet is-active edged
systemctl --quiet is-enabled edged

print_step "The broker is locked down as docs/installation.md says"
install -m 600 /dev/null /etc/mosquitto/passwords
for account in edged zigbee2mqtt notifier; do
    mosquitto_passwd -b /etc/mosquitto/passwords $account $PASSWORD 2>/dev/null
done
install -m 600 config/mosquitto/edged.acl /etc/mosquitto/
chown mosquitto: /etc/mosquitto/passwords /etc/mosquitto/edged.acl
cp config/mosquitto/*.conf /etc/mosquitto/conf.d/
systemctl restart mosquitto
mosquitto_sub -u notifier -P $PASSWORD -q 1 -t 'edged/+/alerts/+' >>/tmp/alerts &
printf 'EDGED_USERNAME=edged\nEDGED_METRICS_PORT=9464\n' >>/etc/edged/edged.env
echo $PASSWORD >/etc/edged/mqtt_password

print_step "edged init writes a home that the service can run"
mosquitto_pub -u zigbee2mqtt -P $PASSWORD -q 1 -r \
    -t homeassistant/binary_sensor/0x01/smoke/config -m '{"name": "Smoke", "unique_id": "0x01",
    "device_class": "smoke", "state_topic": "zigbee2mqtt/Attic", "device": {"name": "Attic"}}'
edged init --settings /etc/edged/edged.env \
    --password-file /etc/edged/mqtt_password --out $HOMES/home.yaml
wait_until edged status # edged.path has started it
status_has zigbee2mqtt/Attic

print_step "Exposure"
systemd-analyze security edged --threshold=15 --no-pager | tail -n 1
systemd-analyze security edged --threshold=15 >/dev/null

print_step "A recipient and the heartbeat get their URLs from credentials"
python3 -u -c 'from http.server import *
class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.send_response(200)
        self.end_headers()
    do_GET = do_POST
HTTPServer(("127.0.0.1", 8080), Handler).serve_forever()' 2>/tmp/requests &
echo "json://127.0.0.1:8080/owner-$PASSWORD" >/etc/edged/secrets/owner
echo "http://127.0.0.1:8080/heartbeat-$PASSWORD" >/etc/edged/secrets/heartbeat
echo EDGED_HEARTBEAT_URL_FILE=/etc/edged/secrets/heartbeat >>/etc/edged/edged.env
echo 'recipients: {owner: {url_file: ../secrets/owner}}' >>$HOMES/home.yaml
assert_fails runuser -u edged -- cat /etc/edged/secrets/owner
systemctl restart edged
wait_until edged drill home/fire
wait_until grep -q "POST /owner" /tmp/requests
wait_until grep -q "GET /heartbeat" /tmp/requests
edged notify test $HOMES/home.yaml
: >/tmp/alerts

print_step "The console reads the history and edits a home, and cannot signal the daemon"
systemd-analyze security edged-web --threshold=15 --no-pager | tail -n 1
systemd-analyze security edged-web --threshold=15 >/dev/null
systemctl restart edged-web
web_password=$(journalctl --unit edged-web --output cat | sed -n 's/^The password is //p')
python3 tests/deploy/service/check_console.py "$web_password"
assert_fails runuser -u edged-web -- sh -c "kill -0 $(get_unit_property MainPID)"
wait_until grep -q "POST /added" /tmp/requests
: >/tmp/alerts

print_step "Reload adds a home in the same process"
pid=$(get_unit_property MainPID)
cp config/house.yaml $HOMES
systemctl reload edged
wait_until status_has boiler_co
[ "$(get_unit_property MainPID)" = "$pid" ]

print_step "An alarm becomes an alert, and commands work for the edged group only"
publish_report "Boiler CO" '{"carbon_monoxide": true}'
wait_until has_alerted '"alert": *"carbon_monoxide"'
first_incident=$(get_incident)
[ -n "$first_incident" ]
useradd --groups edged member
useradd nonmember
runuser -u member -- edged ack house/carbon_monoxide
assert_fails runuser -u nonmember -- edged drill house/fire
edged silence house/carbon_monoxide 5min
edged drill house/fire
wait_until has_alerted '"reason": *"drill"'
runuser -u member -- edged status
runuser -u member -- edged history --home house >/tmp/history.jsonl
edged replay $HOMES/house.yaml /tmp/history.jsonl --json | grep -q alerts/carbon_monoxide
python3 -c 'import urllib.request as r; print(r.urlopen("http://127.0.0.1:9464").read().decode())' |
    grep 'edged_alert_active{.*carbon_monoxide.*} 1'

print_step "A bad file leaves its home as it was"
echo 'sensors: [' >>$HOMES/house.yaml
systemctl reload edged
wait_until status_has house.yaml
[ "$(get_incident)" = "$first_incident" ]
cp config/house.yaml $HOMES
systemctl reload edged

print_step "A responsive event loop notifies the watchdog"
sleep 35
[ "$(get_unit_property MainPID)" = "$pid" ]

print_step "The watchdog restarts a stopped process, and an alarm sent meanwhile is not lost"
kill -STOP "$pid"
publish_report "Kitchen smoke" '{"smoke": true}'
publish_report "Kitchen climate" '{"temperature": 70}'
wait_until has_restarted_since "$pid"
journalctl --unit edged | grep 'Watchdog timeout'
wait_until has_alerted kitchen_heat
status_has "$first_incident"

print_step "kill -9"
pid=$(get_unit_property MainPID)
kill -KILL "$pid"
wait_until has_restarted_since "$pid"
status_has "$first_incident"

print_step "Installing again upgrades, and keeps the incident"
echo '__version__ = "99.0"' >edged/version.py
scripts/install
[ "$(edged --version)" = "edged 99.0" ]
systemctl --quiet is-active edged-web
wait_until edged status
status_has "$first_incident"
[ "$(find /opt/edged/releases -mindepth 1 -maxdepth 1 | wc -l)" -eq 1 ]

print_step "A version that does not start is rolled back"
echo '__version__ = "99.1"' >edged/version.py
echo 'raise SystemExit("broken on purpose")' >>edged/daemon/service.py
assert_fails scripts/install 2>/tmp/refused
tail -n 1 /tmp/refused
[ "$(edged --version)" = "edged 99.0" ]
wait_until edged status
status_has "$first_incident"

print_step "The password is in no log, command line or environment"
journalctl --unit edged --output verbose >/tmp/journal
pid=$(get_unit_property MainPID)
assert_fails grep -l $PASSWORD /tmp/journal "/proc/$pid/cmdline" "/proc/$pid/environ"

print_step "A clean stop"
grep VmRSS "/proc/$pid/status"
systemctl stop edged
[ "$(get_unit_property Result)" = success ]
du -sh /opt/edged
touch /passed
