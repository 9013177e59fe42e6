# The same server with the view in Cosmos DB, and the persisters that fill it. Run `init` first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../local-view
  - persist.yaml
images:
  - name: actstore
    newName: registry.example.com/actstore
    newTag: 0.2.0
configMapGenerator:
  - name: actstore
    behavior: merge
    literals:
      - ACTSTORE_VIEW_CONNECTION=
