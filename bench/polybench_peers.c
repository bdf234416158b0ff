/* The loops of kernels/polybench.plait in plain C, with constant sizes and arrays known not to overlap. */
#include <math.h>

#define ALPHA 1.5
#define BETA 1.2
#define FOR(i, from, to) for (int i = (from); i < (to); ++i)

void gemm(double A[restrict 1000][1200], double B[restrict 1200][1100], double C[restrict 1000][1100]) {
  FOR (i, 0, 1000) {
    FOR (j, 0, 1100) C[i][j] *= BETA;
    FOR (k, 0, 1200)
      FOR (j, 0, 1100) C[i][j] += ALPHA * A[i][k] * B[k][j];
  }
}

void two_mm(double A[restrict 800][1100], double B[restrict 1100][900], double C[restrict 900][1200],
            double D[restrict 800][1200]) {
  static double t[800][900];
  FOR (i, 0, 800)
    FOR (j, 0, 900) {
      t[i][j] = 0;
      FOR (k, 0, 1100) t[i][j] += ALPHA * A[i][k] * B[k][j];
    }
  FOR (i, 0, 800)
    FOR (l, 0, 1200) {
      D[i][l] *= BETA;
      FOR (j, 0, 900) D[i][l] += t[i][j] * C[j][l];
    }
}

void syrk(double A[restrict 1200][1000], double C[restrict 1200][1200]) {
  FOR (i, 0, 1200) {
    FOR (j, 0, i + 1) C[i][j] *= BETA;
    FOR (k, 0, 1000)
      FOR (j, 0, i + 1) C[i][j] += ALPHA * A[i][k] * A[j][k];
  }
}

void trmm(double A[restrict 1000][1000], double B[restrict 1000][1200]) {
  FOR (i, 0, 1000)
    FOR (j, 0, 1200) {
      FOR (k, i + 1, 1000) B[i][j] += A[k][i] * B[k][j];
      B[i][j] *= ALPHA;
    }
}

void atax(double A[restrict 1900][2100], double x[restrict 2100], double y[restrict 2100]) {
  FOR (j, 0, 2100) y[j] = 0;
  FOR (i, 0, 1900) {
    double t = 0;
    FOR (j, 0, 2100) t += A[i][j] * x[j];
    FOR (j, 0, 2100) y[j] += A[i][j] * t;
  }
}

void mvt(double A[restrict 2000][2000], double* restrict y1, double* restrict y2, double* restrict x1,
         double* restrict x2) {
  FOR (i, 0, 2000)
    FOR (j, 0, 2000) x1[i] += A[i][j] * y1[j];
  FOR (i, 0, 2000)
    FOR (j, 0, 2000) x2[i] += A[j][i] * y2[j];
}

void gemver(double u[restrict 2][2000], double v[restrict 2][2000], double* restrict y, double* restrict z,
            double A[restrict 2000][2000], double* restrict x, double* restrict w) {
  FOR (i, 0, 2000)
    FOR (j, 0, 2000) A[i][j] = A[i][j] + u[0][i] * v[0][j] + u[1][i] * v[1][j];
  FOR (i, 0, 2000)
    FOR (j, 0, 2000) x[i] += BETA * A[j][i] * y[j];
  FOR (i, 0, 2000) x[i] += z[i];
  FOR (i, 0, 2000)
    FOR (j, 0, 2000) w[i] += ALPHA * A[i][j] * x[j];
}

void correlation(double data[restrict 1400][1200], double corr[restrict 1200][1200]) {
  static double mean[1200], deviation[1200], unit[1400][1200];
  FOR (j, 0, 1200) {
    mean[j] = 0;
    FOR (i, 0, 1400) mean[j] += data[i][j];
    mean[j] /= 1400;
  }
  FOR (j, 0, 1200) {
    deviation[j] = 0;
    FOR (i, 0, 1400) deviation[j] += (data[i][j] - mean[j]) * (data[i][j] - mean[j]);
    deviation[j] = sqrt(deviation[j] / 1400);
    deviation[j] = deviation[j] <= 0.1 ? 1 : deviation[j];
  }
  FOR (i, 0, 1400)
    FOR (j, 0, 1200) unit[i][j] = (data[i][j] - mean[j]) / (sqrt(1400) * deviation[j]);
  FOR (a, 0, 1200) {
    corr[a][a] = 1;
    FOR (b, a + 1, 1200) {
      corr[a][b] = 0;
      FOR (i, 0, 1400) corr[a][b] += unit[i][a] * unit[i][b];
      corr[b][a] = corr[a][b];
    }
  }
}

void jacobi_1d(double A[restrict 2000], double B[restrict 2000]) {
  FOR (t, 0, 500) {
    FOR (i, 1, 1999) B[i] = 0.33333 * (A[i - 1] + A[i] + A[i + 1]);
    FOR (i, 1, 1999) A[i] = 0.33333 * (B[i - 1] + B[i] + B[i + 1]);
  }
}

#define JACOBI(a, b) \
  FOR (i, 1, 1299)   \
    FOR (j, 1, 1299) b[i][j] = 0.2 * (a[i][j] + a[i][j - 1] + a[i][j + 1] + a[i + 1][j] + a[i - 1][j])

void jacobi_2d(double A[restrict 1300][1300], double B[restrict 1300][1300]) {
  FOR (t, 0, 500) {
    JACOBI(A, B);
    JACOBI(B, A);
  }
}

#define HEAT(a, b)                                                          \
  FOR (i, 1, 119)                                                           \
    FOR (j, 1, 119)                                                         \
      FOR (k, 1, 119)                                                       \
  b[i][j][k] = 0.125 * (a[i + 1][j][k] - 2 * a[i][j][k] + a[i - 1][j][k]) + \
               0.125 * (a[i][j + 1][k] - 2 * a[i][j][k] + a[i][j - 1][k]) + \
               0.125 * (a[i][j][k + 1] - 2 * a[i][j][k] + a[i][j][k - 1]) + a[i][j][k]

void heat_3d(double A[restrict 120][120][120], double B[restrict 120][120][120]) {
  FOR (t, 0, 500) {
    HEAT(A, B);
    HEAT(B, A);
  }
}

void seidel_2d(double A[restrict 400][400]) {
  FOR (t, 0, 100)
    FOR (i, 1, 399)
      FOR (j, 1, 399) {
        A[i][j] = (A[i - 1][j - 1] + A[i - 1][j] + A[i - 1][j + 1] + A[i][j - 1] + A[i][j] + A[i][j + 1] +
                   A[i + 1][j - 1] + A[i + 1][j] + A[i + 1][j + 1]) /
                  9;
      }
}

void lu(double A[restrict 2000][2000]) {
  FOR (i, 0, 2000) {
    FOR (j, 0, i) {
      FOR (k, 0, j) A[i][j] -= A[i][k] * A[k][j];
      A[i][j] /= A[j][j];
    }
    FOR (j, i, 2000)
      FOR (k, 0, i) A[i][j] -= A[i][k] * A[k][j];
  }
}

void cholesky(double A[restrict 2000][2000]) {
  FOR (i, 0, 2000) {
    FOR (j, 0, i) {
      FOR (k, 0, j) A[i][j] -= A[i][k] * A[j][k];
      A[i][j] /= A[j][j];
    }
    FOR (k, 0, i) A[i][i] -= A[i][k] * A[i][k];
    A[i][i] = sqrt(A[i][i]);
  }
}

void trisolv(double L[restrict 2000][2000], double b[restrict 2000], double x[restrict 2000]) {
  FOR (i, 0, 2000) {
    x[i] = b[i];
    FOR (j, 0, i) x[i] -= L[i][j] * x[j];
    x[i] /= L[i][i];
  }
}

void floyd_warshall(int path[restrict 500][500]) {
  FOR (k, 0, 500)
    FOR (i, 0, 500)
      FOR (j, 0, 500) {
        const int through = path[i][k] + path[k][j];
        path[i][j] = path[i][j] < through ? path[i][j] : through;
      }
}
