{{ include "kimo.server" (dict "root" . "server" "controller" "adminPort" 8081) }}
