# As it stands, Alertmanager lists alerts and notifies nobody.
# Add your mail, chat or pager to the receiver.
route:
  receiver: operators
  group_by: [alertname, source, owner]
receivers:
  - name: operators
