propagatedKinds:
- {apiVersion: v1, kind: Secret}
- {apiVersion: v1, kind: ServiceAccount}
- {apiVersion: example.com/v1, kind: ConfigMap}
