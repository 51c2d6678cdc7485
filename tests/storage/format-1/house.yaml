context:
  mode: {topic: house/mode}
causes:
  fire: {prior: 0.001}
  burglar: {prior: 0.000001, when: [{if: {mode: away}, prior: 0.01}]}
sensors:
  smoke: {topic: house/smoke, kind: smoke, detects: {fire: 0.9}, false_alarm: {prior: 0.001}}
  attic: {topic: house/attic, kind: smoke, detects: {fire: 0.5}, false_alarm: {prior: 0.001}}
  motion: {topic: house/motion, kind: motion, detects: {burglar: 0.9}, false_alarm: {prior: 0.01}}
alerts:
  fire: {threshold: 0.2, backstop: 60s}
  burglar: {threshold: 0.2}
