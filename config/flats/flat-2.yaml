# This flat has electric heating.
extends: flat.template.yaml
variables: {flat: 2}
sensors:
  boiler_co: remove
