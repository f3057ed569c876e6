apiVersion: v1
kind: Service
metadata:
  {{- include "sluice.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "sluice.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8083, targetPort: http}
