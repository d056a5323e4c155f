name: maxSize raises the limit
state:
- {apiVersion: example.com/v1, kind: WidgetClass, metadata: {name: standard, namespace: shop}}
request:
  object:
    apiVersion: example.com/v1
    kind: Widget
    metadata: {name: first, namespace: shop}
    spec: {className: standard, size: 100}
expect: {allowed: true}
