- id: kubetide-validate
  name: kubetide validate
  description: Check kubetide's manifests and annotations, HPAs, VPAs, and the settings of KEDA and Knative.
  entry: kubetide validate --allow-empty
  language: python
  types: [yaml]
  # Helm's templates are not YAML until they are rendered.
  exclude: (^|/)templates/
  require_serial: true
