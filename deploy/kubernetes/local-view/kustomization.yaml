# A server with a local view. It needs the Secret "actstore"; see docs/guide/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - serve.yaml
images:
  - name: actstore
    newName: registry.example.com/actstore
    newTag: 0.2.0
configMapGenerator:
  - name: actstore
    literals:
      - CONTROLLER_URL=http://owdev-controller:8080
      - ACTSTORE_DATABASE=whisks
      - ACTSTORE_PRIMARY_CONTAINER=activations
      - ACTSTORE_VIEW_CONNECTION=/var/cache/actstore/view.db
