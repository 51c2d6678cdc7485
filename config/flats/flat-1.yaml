extends: flat.template.yaml
variables: {flat: 1}
