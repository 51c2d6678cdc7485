# A teaching example: one detector, and three things that set it off.
#
#   edged explain config/smoke.yaml detector=alarm
#
# gives P(fire | alarm) = 0.0197676. The detector hardly ever misses a fire, but cigarettes are fifty
# times as common. For a real detector start from house.yaml, which has a backstop.
causes:
  fire: {prior: 0.001}
  cigarette: {prior: 0.05}
  failure: {prior: 0.0001}

sensors:
  detector:
    topic: home/detector
    detects: {fire: 0.999, cigarette: 0.99, failure: 0.95}

alerts:
  fire: {threshold: 0.01}
