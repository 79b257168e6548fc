export default {
  "region.title": "المنطقة",
  "region.everywhere": "كل المناطق",
  "region.by_month": "استخدام شهر الصورة",
  "region.warnings_stay": "تظهر التحذيرات أيضًا للأنواع غير المتوقعة هنا.",
  "region.empty_months": "لا يتوقع المفتاح أيًّا من أنواعه هنا في {months}، لذلك لا يُستخدم الشهر حينها.",
  "region.unexpected": "غير متوقع هنا: {name}",
  "region.lost": "لم تعد المنطقة {region} موجودة في المفتاح، لذلك لم تُستخدم أي منطقة في هذه الإجابة.",
};
