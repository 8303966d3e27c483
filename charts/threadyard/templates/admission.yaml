# Holds the operator's own writes to what it needs, should it have a fault or be taken over.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: threadyard-operator
  labels: {{- include "threadyard.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ["", apps, policy, networking.k8s.io, rbac.authorization.k8s.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: ["*"]
    excludeResourceRules:
      - {apiGroups: [""], apiVersions: ["*"], operations: ["*"], resources: [events]}
  matchConditions:
    - name: by-the-operator
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:threadyard'
  variables:
    - name: resource
      expression: request.resource.resource
    - name: versions
      expression: "[object, oldObject].filter(each, each != null)"
    - name: home
      expression: "variables.resource == 'namespaces' ? dyn(variables.versions[0]) : dyn(namespaceObject)"
    - name: mark
      expression: variables.home.metadata.?labels[?'threadyard.dev/sandboxes'].orValue('')
    - name: app
      expression: variables.home.metadata.?annotations[?'threadyard.dev/app'].orValue('')
    - name: pod
      expression: "variables.resource == 'pods' ? object.spec : object.spec.template.spec"
    # The app whose runtime a Pod checks, or ''. Such a Pod can do nothing that the app's Deployment cannot.
    - name: checked
      expression: >-
        variables.resource == 'pods' && object != null &&
        object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'AgentApp') ?
        object.metadata.?labels[?'threadyard.dev/check'].orValue('') : ''
    # A NetworkPolicy for an app's own Pods, which can neither open nor close anything for the team's others.
    - name: guardsAnApp
      expression: >-
        variables.resource == 'networkpolicies' && object != null &&
        object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'AgentApp') &&
        object.spec.?podSelector.?matchLabels[?'app.kubernetes.io/managed-by'].orValue('') == 'threadyard'
  validations:
    - message: the operator may write only objects that it made
      expression: >-
        variables.resource == 'namespaces' || variables.versions.all(each,
          each.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'threadyard')
    - message: the operator may make and delete only its own namespaces, and change only those and offered ones
      expression: >-
        variables.resource != 'namespaces' ||
        (variables.mark == 'owned' || (variables.mark == 'offered' && request.operation == 'UPDATE')) &&
        variables.versions.all(each,
          each.metadata.?labels[?'threadyard.dev/sandboxes'].orValue('') == variables.mark &&
          each.metadata.?annotations[?'threadyard.dev/app'].orValue('') == variables.app)
    - message: a sandbox namespace must enforce Pod Security
      expression: >-
        variables.resource != 'namespaces' || object == null ||
        object.metadata.?labels[?'pod-security.kubernetes.io/enforce'].orValue('') in ['restricted', 'baseline']
    - message: the operator may bind only threadyard-runtime, in an app's sandbox namespace, to that app's runtime
      expression: >-
        variables.resource != 'rolebindings' || object == null ||
        variables.mark in ['owned', 'offered'] &&
        object.roleRef.kind == 'ClusterRole' && object.roleRef.name == 'threadyard-runtime' &&
        object.?subjects.orValue([]).all(subject, subject.kind == 'ServiceAccount' &&
          subject["namespace"] + '/' + subject.name == variables.app + '-runtime')
    - message: the operator may run Pods and set policies and quotas only in sandbox namespaces and its own, but for a runtime's check and an app's own policies
      expression: >-
        !(variables.resource in ['pods', 'networkpolicies', 'resourcequotas', 'limitranges']) || object == null ||
        variables.mark in ['owned', 'offered', 'standalone'] || request.namespace == '{{ .Release.Namespace }}' ||
        variables.checked != '' || variables.guardsAnApp
    - message: the operator may create only Opaque Secrets
      expression: variables.resource != 'secrets' || object.type == 'Opaque'
    - message: a sandbox gets no token, and a runtime only its own ServiceAccount's
      expression: >-
        object == null || (variables.checked != '' ? object.spec.serviceAccountName == variables.checked + '-runtime' :
          variables.resource == 'pods' ? !object.spec.?automountServiceAccountToken.orValue(true) :
          variables.resource != 'deployments' || !variables.pod.?automountServiceAccountToken.orValue(true) ||
          variables.pod.?serviceAccountName.orValue('') == object.metadata.name + '-runtime')
    - message: the operator's Pods may not reach into the node
      expression: >-
        !(variables.resource in ['pods', 'deployments']) || object == null ||
        !variables.pod.?hostNetwork.orValue(false) && !variables.pod.?hostPID.orValue(false) &&
        !variables.pod.?hostIPC.orValue(false) && variables.pod.?volumes.orValue([]).all(volume, !has(volume.hostPath)) &&
        (variables.pod.containers + variables.pod.?initContainers.orValue([])).all(container,
          !container.?securityContext.?privileged.orValue(false))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: threadyard-operator
  labels: {{- include "threadyard.labels" . | nindent 4 }}
spec:
  policyName: threadyard-operator
  validationActions: [Deny]
