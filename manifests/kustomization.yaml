# For `kubectl apply -k`. Never `kubectl delete -k` this unless every instance is to go with the
# CRDs: `kubectl delete -f install.yaml` keeps them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds/challengeinstances.yaml
  - crds/challengesets.yaml
  - crds/challengetemplates.yaml
  - crds/lifecyclepolicies.yaml
  - install.yaml
