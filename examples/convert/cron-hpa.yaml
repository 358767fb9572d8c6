# Convert with --timezone Asia/Shanghai, or whichever TZ the controller has.
apiVersion: autoscaling.alibabacloud.com/v1beta1
kind: CronHorizontalPodAutoscaler
metadata: {name: orders, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: orders}
  excludeDates: ["* * * 1-3 10 *"]
  jobs:
    - {name: morning, schedule: "0 30 7 * * 1-5", targetSize: 6}
    - {name: lunch, schedule: "0 0 11 * * 1-5", targetSize: 12}
    - {name: afternoon, schedule: "0 0 14 * * 1-5", targetSize: 6}
    - {name: evening, schedule: "0 0 21 * * *", targetSize: 2}
