export default {
  "cancel": "إلغاء",
  "retry": "أعد المحاولة",
  "readiness.loading": "جارٍ التحميل…",
  "readiness.online": "يحتاج إلى اتصال بعدُ",
  "readiness.offline": "يعمل دون اتصال",
  "readiness.server": "يستخدم خادمًا",
  "update.waiting": "يتوفر إصدار أحدث من التطبيق أو المفتاح. سيبقى سجلك.",
  "update.apply": "حدّث",
};
