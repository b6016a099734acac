# For `kubectl apply -k`. `kubectl delete -k` keeps the CRDs: see crd-protection.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds/challengeinstances.yaml
  - crds/challengesets.yaml
  - crds/challengetemplates.yaml
  - crds/lifecyclepolicies.yaml
  - crd-protection.yaml
  - install.yaml
