# The smallest useful home: one leak sensor. Its rates are guesses.
# Try it with: mosquitto_pub -t home/sink/wet -m on
causes:
  leak: {every: 30y}

sensors:
  sink:
    kind: water
    topic: home/sink/wet
    detects: {leak: 0.9}
    # A splash dries and a leak does not, so the probability of a leak rises while the floor stays wet.
    false_alarm: {every: 90d, lasts: 10s}

alerts:
  leak: {threshold: 20%}
