name: a widget of an existing class is allowed
state:
- {apiVersion: example.com/v1, kind: WidgetClass, metadata: {name: standard, namespace: shop}}
request:
  object:
    apiVersion: example.com/v1
    kind: Widget
    metadata: {name: first, namespace: shop}
    spec: {className: standard, size: 3}
expect: {allowed: true}
---
name: a widget that is too large is refused
state:
- {apiVersion: example.com/v1, kind: WidgetClass, metadata: {name: standard, namespace: shop}}
request:
  object:
    apiVersion: example.com/v1
    kind: Widget
    metadata: {name: first, namespace: shop}
    spec: {className: standard, size: 11}
expect: {allowed: false, rule: size}
---
name: a widget of an unknown class is refused
request:
  object:
    apiVersion: example.com/v1
    kind: Widget
    metadata: {name: first, namespace: shop}
    spec: {className: standard, size: 3}
expect: {allowed: false, rule: class-exists}
---
# Every lookup needs a case like this one.
name: in an outage, the user is asked to try again
unavailable: [WidgetClass]
state:
- {apiVersion: example.com/v1, kind: WidgetClass, metadata: {name: standard, namespace: shop}}
request:
  object:
    apiVersion: example.com/v1
    kind: Widget
    metadata: {name: first, namespace: shop}
    spec: {className: standard, size: 3}
expect: {allowed: false, code: 503}
